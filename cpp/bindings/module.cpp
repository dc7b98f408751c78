// The private extension `vecshap._core`. It only translates; _core.pyi describes it. The headers
// beside this file make one unit with it, since each unit would compile pybind11 again.
#include <pybind11/native_enum.h>

#include <system_error>

#include "ensemble.hpp"
#include "explainers.hpp"
#include "ubjson.hpp"

using namespace vecshap;
using namespace vecshap::bindings;

namespace {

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
  if (PyErr_Occurred()) return;  // Ctrl-C or the progress callback has raised already.
  try {
    std::rethrow_exception(error);
  } catch (const InvalidModel& invalid) {
    raise("ModelError", invalid.what());
  } catch (const InvalidInput& invalid) {
    raise("InputError", invalid.what());
  } catch (const TooLarge& large) {
    raise("TooLargeError", large.what());
  } catch (const NotAdditive& wrong) {
    raise("AdditivityError", wrong.what());
  } catch (const std::bad_alloc&) {
    raise("TooLargeError", "there is not enough memory for this job");
  } catch (const std::system_error& failure) {
    py::set_error(PyExc_OSError, py::make_tuple(failure.code().value(), failure.code().message()));
  }
}

}  // namespace

PYBIND11_MODULE(_core, module) {
  py::register_local_exception_translator(translate_error);
  py::native_enum<Link> links(module, "Link", "enum.Enum");
  for (int link = 0; link < kLinkCount; ++link) links.value(kLinkNames[link], Link(link));
  links.finalize();
  py::native_enum<Output>(module, "Output", "enum.Enum")
      .value("raw", Output::raw)
      .value("response", Output::response)
      .value("loss", Output::loss)
      .finalize();

  bind_ensemble(module);
  bind_explainers(module);

  module.attr("MAX_ENUMERATED_PLAYERS") = kMaxEnumeratedPlayers;
  module.def("check_enumerable", &check_enumerable);
  module.def("solve_games", &solve_games);
  module.def("read_ubjson",
             [](const py::bytes& content) { return UbjsonReader(content).document(); });
  module.def("build_info", [] {
    const BuildInfo info = build_info();
    return py::dict(py::arg("isa") = info.isa, py::arg("available_isas") = info.available_isas,
                    py::arg("openmp") = info.openmp, py::arg("n_threads") = info.n_threads);
  });
}
