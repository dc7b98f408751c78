// The private extension `vecshap._core`. It only translates; _core.pyi describes it.
#include <pybind11/native_enum.h>
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <unistd.h>

#include <list>
#include <optional>
#include <system_error>

#include "vecshap/build_info.hpp"
#include "vecshap/ensemble.hpp"
#include "vecshap/enumeration.hpp"
#include "vecshap/errors.hpp"
#include "vecshap/tree_explainer.hpp"

namespace py = pybind11;
using namespace vecshap;
using std::int32_t, std::int64_t, std::size_t;

namespace {

/// Arguments of this type are marked `noconvert`, so they are always the caller's own memory.
template <typename T>
using Array = py::array_t<T, py::array::c_style>;

template <typename T>
Span<T> span_of(py::handle array) {
  if (array.is_none()) return {};
  if (!py::isinstance<Array<T>>(array)) throw py::type_error("an array has the wrong type");
  const auto typed = py::reinterpret_borrow<Array<T>>(array);
  return {typed.data(), static_cast<size_t>(typed.size())};
}

template <typename T>
T* sized(T* data, size_t size, size_t wanted) {
  if (size != wanted) throw InvalidInput("an array has the wrong size");
  return data;
}

const double* doubles_or_null(py::handle array, size_t size) {
  const auto span = span_of<double>(array);
  return array.is_none() ? nullptr : sized(span.data, span.size, size);
}

double* output(Array<double>& out, size_t size) {
  return sized(out.mutable_data(), out.size(), size);
}

/// Views a 2-D array, or the tuple (values, columns, row_offsets, n_columns, absent).
MatrixView view_of(py::handle matrix) {
  const bool is_sparse = py::isinstance<py::tuple>(matrix);
  const py::object source =
      is_sparse ? matrix[py::int_(0)] : py::reinterpret_borrow<py::object>(matrix);
  MatrixView view;
  view.is_double = py::isinstance<py::array_t<double>>(source);
  if (!view.is_double && !py::isinstance<py::array_t<float>>(source))
    throw py::type_error("rows must be float32 or float64");
  const auto values = py::reinterpret_borrow<py::array>(source);
  view.values = values.data();
  if (!is_sparse) {
    view.n_rows = values.shape(0);
    view.n_columns = values.shape(1);
    view.row_stride = values.strides(0) / values.itemsize();
    view.column_stride = values.strides(1) / values.itemsize();
    return view;
  }
  const auto parts = py::reinterpret_borrow<py::tuple>(matrix);
  const auto columns = span_of<int32_t>(parts[1]);
  const auto offsets = span_of<int64_t>(parts[2]);
  if (offsets.empty() || !(values.flags() & py::array::c_style) ||
      offsets[offsets.size - 1] > std::min<int64_t>(columns.size, values.size()))
    throw InvalidInput("the sparse rows' offsets do not fit their entries");
  view.n_rows = offsets.size - 1;
  view.n_columns = parts[3].cast<size_t>();
  view.row_offsets = offsets.data;
  view.columns = columns.data;
  view.absent = parts[4].cast<double>();
  return view;
}

Background background_of(py::handle rows, py::handle weights) {
  const MatrixView view = view_of(rows);
  return {view, doubles_or_null(weights, view.n_rows)};
}

/// At exit, Python before 3.14 ends a daemon thread that wants the GIL by unwinding it, which
/// aborts the process in an OpenMP region or a destructor. Such a thread waits here instead.
template <typename Call>
auto or_wait_for_exit(Call&& c_api_call) {
  try {
    return c_api_call();
  } catch (...) {
    for (;;) ::pause();
  }
}

template <typename Call>
auto without_gil(Call&& call) {
  struct Released {
    PyThreadState* state = PyEval_SaveThread();
    ~Released() {
      or_wait_for_exit([&] { PyEval_RestoreThread(state); });
    }
  } released;
  return call();
}

/// From the tuple (n_threads, progress), which must outlive a call made `without_gil`.
RunOptions run_options(const py::tuple& run) {
  PyObject* const progress = py::object(run[1]).ptr();
  return {run[0].cast<int>(), [progress, state = PyThreadState_Get()](double fraction) {
            const bool goes_on = or_wait_for_exit([&] {
              PyEval_RestoreThread(state);
              if (PyErr_CheckSignals() != 0) return false;
              if (progress == Py_None) return true;
              PyObject* answer = PyObject_CallFunction(progress, "d", fraction);
              Py_XDECREF(answer);
              return answer != nullptr;
            });
            // Python's error stays with the thread, and `translate_error` leaves it in place.
            PyEval_SaveThread();
            return goes_on;
          }};
}

/// From the tuple (banzhaf, positions, n_positions, targets, run).
Request request_of(const py::tuple& request, size_t n_targets) {
  return {request[0].cast<bool>() ? Index::banzhaf : Index::shapley, span_of<int32_t>(request[1]),
          request[2].cast<size_t>(), doubles_or_null(request[3], n_targets),
          run_options(request[4])};
}

/// Reads an array, or the tuple (each tree's array of records, the field's offset in a record).
template <typename T>
void read_nodes(py::handle given, Span<int64_t> tree_offsets, NodeArray<T>& nodes,
                std::vector<const char*>& starts) {
  if (!py::isinstance<py::tuple>(given)) {
    static_cast<Span<T>&>(nodes) = span_of<T>(given);
    return;
  }
  const auto [trees, offset] = given.cast<std::pair<std::vector<py::array>, size_t>>();
  if (trees.size() + 1 != tree_offsets.size) throw InvalidModel("the records are not one per tree");
  for (size_t i = 0; i < trees.size(); ++i) {
    const py::array& tree = trees[i];
    nodes.stride = trees[0].itemsize();
    if (!(tree.flags() & py::array::c_style) || size_t(tree.itemsize()) != nodes.stride ||
        offset + sizeof(T) > nodes.stride || tree.size() != tree_offsets[i + 1] - tree_offsets[i])
      throw InvalidModel("a tree's records do not fit its offsets");
    starts.push_back(static_cast<const char*>(tree.data()) + offset);
    nodes.size += tree.size();
  }
  nodes.tree_starts = starts.data();
}

/// Reads an array, or a list of each tree's array.
void read_values(py::handle given, TreeArrays& arrays, std::vector<const char*>& starts) {
  if (!py::isinstance<py::list>(given)) return read_nodes(given, {}, arrays.value, starts);
  const Span<int64_t> offsets = arrays.tree_offsets;
  if (py::len(given) + 1 != offsets.size) throw InvalidModel("the values are not one per tree");
  for (const py::handle tree : given) {
    const auto values = span_of<double>(tree);
    const size_t i = starts.size();
    if (int64_t(values.size) != (offsets[i + 1] - offsets[i]) * arrays.traits.leaf_width)
      throw InvalidModel("a tree's values do not fit its offsets");
    starts.push_back(reinterpret_cast<const char*>(values.data));
    arrays.value.size += values.size;
  }
  arrays.value.tree_starts = starts.data();
}

Ensemble make_ensemble(const py::dict& fields) {
  TreeArrays arrays;
  const auto number = [&](const char* name, auto& field) {
    field = fields[name].cast<std::decay_t<decltype(field)>>();
  };
  const auto array = [&](const char* name, auto& field) {
    field = span_of<std::decay_t<decltype(*field.data)>>(fields[name]);
  };
  std::list<std::vector<const char*>> starts;
  const auto nodes = [&](const char* name, auto& field) {
    read_nodes(fields[name], arrays.tree_offsets, field, starts.emplace_back());
  };
  EnsembleTraits& traits = arrays.traits;
  number("n_columns", traits.n_columns);
  number("leaf_width", traits.leaf_width);
  number("float32", traits.float32);
  number("strict", traits.strict);
  number("codes_round_toward_zero", traits.codes_round_toward_zero);
  number("missing_low", traits.missing_low);
  number("missing_high", traits.missing_high);
  number("averaged", traits.averaged);
  number("link", traits.link);
  number("link_scale", traits.link_scale);
  array("base_value", arrays.base_value);
  array("tree_offsets", arrays.tree_offsets);
  array("tree_output", arrays.tree_output);
  array("tree_round", arrays.tree_round);
  nodes("left", arrays.left);
  nodes("right", arrays.right);
  nodes("column", arrays.column);
  nodes("threshold", arrays.threshold);
  nodes("cover", arrays.cover);
  number("leaf_scale", arrays.leaf_scale);
  read_values(fields["value"], arrays, starts.emplace_back());
  nodes("missing_left", arrays.missing_left);
  nodes("range_is_missing", arrays.range_is_missing);
  nodes("category_set", arrays.category_set);
  array("set_offsets", arrays.set_offsets);
  array("set_words", arrays.set_words);
  return without_gil([&] { return Ensemble(arrays); });
}

void bind_ensemble(py::module_& module) {
  py::class_<Ensemble>(module, "Ensemble")
      .def(py::init(&make_ensemble))
      .def_static("from_bytes", &Ensemble::from_bytes)
      .def_static("has_saved_signature", &Ensemble::has_saved_signature)
      .def("to_bytes", [](const Ensemble& self) { return py::bytes(self.to_bytes()); })
      .def("save", [](const Ensemble& self,
                      const std::string& path) { without_gil([&] { self.save(path); }); })
      .def("with_metadata", &Ensemble::with_metadata)
      .def("first_rounds",
           [](const Ensemble& self, size_t n_rounds) {
             return without_gil([&] { return self.first_rounds(n_rounds); });
           })
      .def_property_readonly("metadata",
                             [](const Ensemble& self) { return py::bytes(self.metadata()); })
      .def_property_readonly("n_columns",
                             [](const Ensemble& self) { return self.traits().n_columns; })
      .def_property_readonly("link", [](const Ensemble& self) { return self.traits().link; })
      .def_property_readonly("n_outputs", &Ensemble::n_outputs)
      .def_property_readonly("n_trees", &Ensemble::n_trees)
      .def_property_readonly("n_leaves", &Ensemble::n_leaves)
      .def_property_readonly("output_bound", &Ensemble::output_bound)
      .def_property_readonly("bytes_per_background_row", &Ensemble::bytes_per_background_row)
      .def_property_readonly("n_rounds", &Ensemble::n_rounds)
      .def_property_readonly("base_value",
                             [](const Ensemble& self) {
                               return Array<double>(self.n_outputs(), self.base_value().data);
                             })
      .def("predict",
           [](const Ensemble& self, py::handle rows, const py::tuple& run) {
             const MatrixView view = view_of(rows);
             const RunOptions options = run_options(run);
             Array<double> out({view.n_rows, self.n_outputs()});
             without_gil([&, data = out.mutable_data()] { self.predict(view, data, options); });
             return out;
           })
      .def("transform",
           [](const Ensemble& self, Output quantity, const Array<double>& raw, py::handle targets) {
             const size_t width = self.n_outputs(), n_rows = raw.size() / width;
             const Transform transform(quantity, self.traits().link, self.traits().link_scale,
                                       width);
             const double* target = doubles_or_null(targets, n_rows * width);
             if (transform.needs_targets() && !target) throw InvalidInput("the loss needs targets");
             Array<double> out({n_rows, transform.n_outputs()});
             for (size_t row = 0; row < n_rows; ++row)
               transform.apply(raw.data() + row * width, target ? target + row * width : nullptr,
                               out.mutable_data() + row * transform.n_outputs());
             return out;
           })
      .def("with_covers_from",
           [](const Ensemble& self, py::handle rows, py::handle weights, const py::tuple& run) {
             const Background background = background_of(rows, weights);
             const RunOptions options = run_options(run);
             return without_gil([&] { return self.with_covers_from(background, options); });
           });
}

/// An explainer, and how many targets a row has.
template <typename Explainer>
struct Bound : Explainer {
  size_t n_targets;
};

template <typename Explainer, int Order>
void explain(const Bound<Explainer>& self, py::handle rows, Array<double> out,
             const py::tuple& details) {
  const MatrixView view = view_of(rows);
  const Request request = request_of(details, view.n_rows * self.n_targets);
  const size_t n = std::max(request.n_positions, self.n_players());
  double* cells = output(out, view.n_rows * (Order == 1 ? n : n * n) * self.n_outputs());
  without_gil([&] {
    Order == 1 ? self.values(view, cells, request) : self.interactions(view, cells, request);
  });
}

template <typename Explainer>
py::class_<Bound<Explainer>> bind_explainer(py::module_& module, const char* name) {
  using Self = Bound<Explainer>;
  py::class_<Self> bound(module, name);
  bound
      .def(py::init([](const Ensemble& ensemble, py::handle players, py::handle rows,
                       py::handle weights, Output quantity, const py::tuple& run) {
        GameSetup setup{span_of<int32_t>(players), std::nullopt, quantity};
        if (!rows.is_none()) setup.background = background_of(rows, weights);
        const RunOptions options = run_options(run);
        return without_gil(
            [&] { return Self{Explainer(ensemble, setup, options), ensemble.n_outputs()}; });
      }))
      .def_property_readonly("n_players", [](const Self& self) { return self.n_players(); })
      .def_property_readonly("n_outputs", [](const Self& self) { return self.n_outputs(); })
      .def("expected_value",
           [](const Self& self, py::handle targets) {
             return self.expected_value(doubles_or_null(targets, self.n_targets));
           })
      .def("values", &explain<Explainer, 1>, py::arg("rows"), py::arg("out").noconvert(),
           py::arg("request"))
      .def("interactions", &explain<Explainer, 2>, py::arg("rows"), py::arg("out").noconvert(),
           py::arg("request"));
  return bound;
}

void pair_interactions(const Bound<TreeExplainer>& self, py::handle rows,
                       const Array<int32_t>& pairs, Array<double> out, const py::tuple& details) {
  const MatrixView view = view_of(rows);
  const Request request = request_of(details, view.n_rows * self.n_targets);
  std::vector<PlayerPair> listed(pairs.size() / 2);
  for (size_t i = 0; i < listed.size(); ++i)
    listed[i] = {pairs.data()[2 * i], pairs.data()[2 * i + 1]};
  double* cells = output(out, view.n_rows * listed.size() * self.n_outputs());
  without_gil([&] { self.pair_interactions(view, listed, cells, request); });
}

Array<double> solve_games(const Array<double>& payoffs, size_t n_players, bool interactions,
                          bool banzhaf, const py::tuple& run) {
  check_enumerable(n_players);
  const size_t n_games = payoffs.shape(0), n_outputs = payoffs.shape(2);
  const PayoffTable table{sized(payoffs.data(), payoffs.shape(1), size_t{1} << n_players),
                          n_players, n_games, n_outputs};
  const Request request{
      banzhaf ? Index::banzhaf : Index::shapley, {}, 0, nullptr, run_options(run)};
  Array<double> out(interactions ? std::vector{n_games, n_players, n_players, n_outputs}
                                 : std::vector{n_games, n_players, n_outputs});
  without_gil([&, cells = out.mutable_data()] {
    (interactions ? game_interactions : game_values)(table, cells, request);
  });
  return out;
}

void translate_error(std::exception_ptr error) {
  const auto raise = [](const char* name, const char* what) {
    py::set_error(py::module_::import("vecshap._errors").attr(name), what);
  };
  if (PyErr_Occurred()) return;  // What stopped the call, in `run_options`.
  try {
    std::rethrow_exception(error);
  } catch (const InvalidModel& invalid) {
    raise("ModelError", invalid.what());
  } catch (const InvalidInput& invalid) {
    raise("InputError", invalid.what());
  } catch (const TooLarge& large) {
    raise("TooLargeError", large.what());
  } catch (const std::bad_alloc&) {
    raise("TooLargeError", "there is not enough memory for this job");
  } catch (const std::system_error& failure) {
    py::set_error(PyExc_OSError, py::make_tuple(failure.code().value(), failure.code().message()));
  }
}

}  // namespace

PYBIND11_MODULE(_core, module) {
  py::register_local_exception_translator(translate_error);
  py::native_enum<Link>(module, "Link", "enum.Enum")
      .value("unknown", Link::unknown)
      .value("identity", Link::identity)
      .value("least_squares", Link::least_squares)
      .value("probabilities", Link::probabilities)
      .value("logistic", Link::logistic)
      .value("softmax", Link::softmax)
      .value("exp", Link::exp)
      .value("expm1", Link::expm1)
      .value("signed_square", Link::signed_square)
      .value("softplus", Link::softplus)
      .finalize();
  py::native_enum<Output>(module, "Output", "enum.Enum")
      .value("raw", Output::raw)
      .value("response", Output::response)
      .value("loss", Output::loss)
      .finalize();

  bind_ensemble(module);
  bind_explainer<TreeExplainer>(module, "TreeExplainer")
      .def("pair_interactions", &pair_interactions, py::arg("rows"), py::arg("pairs"),
           py::arg("out").noconvert(), py::arg("request"))
      .def("interacting_pairs", [](const Bound<TreeExplainer>& self, const py::tuple& run) {
        const RunOptions options = run_options(run);
        const auto pairs = without_gil([&] { return self.interacting_pairs(options); });
        return Array<int32_t>({pairs.size(), size_t{2}},
                              reinterpret_cast<const int32_t*>(pairs.data()));
      });
  bind_explainer<TreeEnumerator>(module, "TreeEnumerator")
      .def_property_readonly("n_used_players", [](const Bound<TreeEnumerator>& self) {
        return self.n_used_players();
      });

  module.attr("MAX_ENUMERATED_PLAYERS") = kMaxEnumeratedPlayers;
  module.def("check_enumerable", &check_enumerable);
  module.def("solve_games", &solve_games);
  module.def("build_info", [] {
    const BuildInfo info = build_info();
    return py::dict(py::arg("isa") = info.isa, py::arg("available_isas") = info.available_isas,
                    py::arg("openmp") = info.openmp, py::arg("n_threads") = info.n_threads);
  });
}
