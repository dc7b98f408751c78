// Explains a small array that needs no encoding in one call, since the general path in Python takes
// longer than a small model's values. For any other input it returns None.
#pragma once

#include <cmath>

#include "running.hpp"

namespace vecshap::bindings {

class Shortcut {
 public:
  Shortcut(const TreeExplainer& explainer, const Array<double>& expected, size_t max_rows,
           bool allows_nan, double limit, bool is_float32, int n_threads)
      : explainer_(explainer),
        expected_(sized(expected.data(), expected.size(), explainer.n_outputs()),
                  expected.data() + expected.size()),
        max_rows_(max_rows),
        allows_nan_(allows_nan),
        limit_(limit),
        is_float32_(is_float32),
        n_threads_(n_threads) {}

  py::object solve(py::handle given, bool interactions, bool checks) const {
    const std::optional<MatrixView> rows = dense_view_of(given);
    if (!rows || rows->n_rows > max_rows_ || rows->n_columns != explainer_.n_players())
      return py::none();
    if (!(rows->is_double ? are_allowed<double>(*rows) : are_allowed<float>(*rows)))
      return py::none();
    std::vector<size_t> shape{rows->n_rows, rows->n_columns, explainer_.n_outputs()};
    if (interactions) shape.insert(shape.begin() + 1, rows->n_columns);
    // Python checks that a large result fits in memory.
    if (interactions && rows->n_rows * rows->n_columns > max_rows_) return py::none();
    if (shape.back() == 1) shape.pop_back();
    if (py::reinterpret_borrow<py::array>(given).ndim() == 1) shape.erase(shape.begin());
    return is_float32_ ? filled<float>(shape, *rows, interactions, checks)
                       : filled<double>(shape, *rows, interactions, checks);
  }

 private:
  template <typename Input>
  bool are_allowed(const MatrixView& rows) const {
    if (allows_nan_ && limit_ == 0) return true;
    for (std::ptrdiff_t row = 0; row < std::ptrdiff_t(rows.n_rows); ++row) {
      for (std::ptrdiff_t column = 0; column < std::ptrdiff_t(rows.n_columns); ++column) {
        const double x = static_cast<const Input*>(
            rows.values)[row * rows.row_stride + column * rows.column_stride];
        if (x != x ? !allows_nan_ : limit_ != 0 && std::abs(x) >= limit_) return false;
      }
    }
    return true;
  }

  template <typename Real>
  py::object filled(const std::vector<size_t>& shape, const MatrixView& rows, bool interactions,
                    bool checks) const {
    Array<Real> out(shape);
    Request request;
    request.run = run_options(n_threads_, Py_None);
    if (checks) request.additivity = {expected_.data(), 0};
    without_gil([&, cells = out.mutable_data()] {
      interactions ? explainer_.interactions(rows, cells, request)
                   : explainer_.values(rows, cells, request);
    });
    return std::move(out);
  }

  TreeExplainer explainer_;
  std::vector<double> expected_;
  size_t max_rows_;
  bool allows_nan_;
  double limit_;  ///< The least magnitude that is refused, or 0 if none is.
  bool is_float32_;
  int n_threads_;
};

}  // namespace vecshap::bindings
