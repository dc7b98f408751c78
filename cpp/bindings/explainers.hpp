// `_core.TreeExplainer` and `_core.TreeEnumerator`.
#pragma once

#include "running.hpp"

namespace vecshap::bindings {

/// `sums` is None, or the tuple (expected values or None, the first row's number) to check them.
template <typename Explainer, int Order, typename Real>
void explain(const Explainer& self, py::handle rows, Array<Real> out, const py::tuple& details,
             py::handle sums) {
  const MatrixView view = view_of(rows);
  Request request = request_of(details, view.n_rows * self.ensemble().n_outputs());
  const size_t n = std::max(request.n_positions, self.n_players()),
               n_cells = Order == 1 ? n : n * n;
  Real* cells = output(out, view.n_rows * n_cells * self.n_outputs());
  if (!sums.is_none())
    request.additivity = {doubles_or_null(sums[py::int_(0)], self.n_outputs()),
                          sums[py::int_(1)].cast<size_t>()};
  without_gil([&] {
    Order == 2 ? self.interactions(view, cells, request) : self.values(view, cells, request);
  });
}

template <typename Real>
void pair_interactions(const TreeExplainer& self, py::handle rows, const Array<int32_t>& pairs,
                       Array<Real> out, const py::tuple& details) {
  const MatrixView view = view_of(rows);
  const Request request = request_of(details, view.n_rows * self.ensemble().n_outputs());
  std::vector<PlayerPair> listed(pairs.size() / 2);
  for (size_t i = 0; i < listed.size(); ++i)
    listed[i] = {pairs.data()[2 * i], pairs.data()[2 * i + 1]};
  Real* cells = output(out, view.n_rows * listed.size() * self.n_outputs());
  without_gil([&] { self.pair_interactions(view, listed, cells, request); });
}

template <typename Real, typename Explainer>
void bind_methods(py::class_<Explainer>& bound) {
  const py::arg rows("rows"), out = py::arg("out").noconvert(), request("request"), sums("sums");
  bound.def("values", &explain<Explainer, 1, Real>, rows, out, request, sums);
  bound.def("interactions", &explain<Explainer, 2, Real>, rows, out, request, sums);
  if constexpr (std::is_same_v<Explainer, TreeExplainer>)
    bound.def("pair_interactions", &pair_interactions<Real>, rows, py::arg("pairs"), out, request);
}

template <typename Explainer>
py::class_<Explainer> bind_explainer(py::module_& module, const char* name) {
  py::class_<Explainer> bound(module, name);
  bound
      .def(py::init([](const Ensemble& ensemble, py::handle players, py::handle rows,
                       py::handle weights, Output quantity, py::handle outputs,
                       const py::tuple& run) {
        GameSetup setup{span_of<int32_t>(players), std::nullopt, quantity,
                        span_of<int32_t>(outputs)};
        if (!rows.is_none()) setup.background = background_of(rows, weights);
        const RunOptions options = run_options(run);
        return without_gil([&] { return Explainer(ensemble, setup, options); });
      }))
      .def_property_readonly("n_players", &Explainer::n_players)
      .def_property_readonly("n_outputs", &Explainer::n_outputs)
      .def("leaf_scales",
           [](const Explainer& self, const py::tuple& run) {
             const RunOptions options = run_options(run);
             const LeafScales scales = without_gil([&] { return self.leaf_scales(options); });
             return std::pair(scales.limits, scales.bounds);
           })
      .def("expected_value", [](const Explainer& self, py::handle targets) {
        return self.expected_value(doubles_or_null(targets, self.ensemble().n_outputs()));
      });
  bind_methods<double>(bound);
  return bound;
}

inline void bind_explainers(py::module_& module) {
  auto explainer = bind_explainer<TreeExplainer>(module, "TreeExplainer");
  bind_methods<float>(explainer);
  explainer.def("interacting_pairs", [](const TreeExplainer& self, const py::tuple& run) {
    const RunOptions options = run_options(run);
    const auto pairs = without_gil([&] { return self.interacting_pairs(options); });
    return Array<int32_t>({pairs.size(), size_t{2}},
                          reinterpret_cast<const int32_t*>(pairs.data()));
  });
  bind_explainer<TreeEnumerator>(module, "TreeEnumerator")
      .def_property_readonly("n_used_players", &TreeEnumerator::n_used_players);
}

}  // namespace vecshap::bindings
