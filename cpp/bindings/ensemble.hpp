// `_core.Ensemble`.
#pragma once

#include <list>

#include "running.hpp"

namespace vecshap::bindings {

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
inline void read_values(py::handle given, TreeArrays& arrays, std::vector<const char*>& starts) {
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

inline Ensemble make_ensemble(const py::dict& fields) {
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

inline void bind_ensemble(py::module_& module) {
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
      .def("probe_rows",
           [](const Ensemble& self, size_t n_rows, py::handle n_codes, bool with_nan) {
             Array<double> out({n_rows, size_t(self.traits().n_columns)});
             self.probe_rows(n_rows, span_of<int32_t>(n_codes), with_nan, out.mutable_data());
             return out;
           })
      .def("with_covers_from",
           [](const Ensemble& self, py::handle rows, py::handle weights, const py::tuple& run) {
             const Background background = background_of(rows, weights);
             const RunOptions options = run_options(run);
             return without_gil([&] { return self.with_covers_from(background, options); });
           });
}

}  // namespace vecshap::bindings
