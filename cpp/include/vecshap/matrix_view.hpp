#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

namespace vecshap {

/// Rows of floats or doubles in the caller's memory. NaN is a missing value.
struct MatrixView {
  const void* values = nullptr;
  bool is_double = false;
  std::size_t n_rows = 0;
  std::size_t n_columns = 0;

  /// Dense rows: distances in elements.
  std::ptrdiff_t row_stride = 0;
  std::ptrdiff_t column_stride = 1;

  /// Compressed sparse rows, when `row_offsets` is set. An entry left out reads as `absent`.
  const std::int64_t* row_offsets = nullptr;
  const std::int32_t* columns = nullptr;
  double absent = 0;

  template <typename Real>
  static MatrixView row_major(const Real* values, std::size_t n_rows, std::size_t n_columns) {
    static_assert(std::is_same_v<Real, float> || std::is_same_v<Real, double>);
    return {values, std::is_same_v<Real, double>, n_rows, n_columns,
            static_cast<std::ptrdiff_t>(n_columns)};
  }

  /// `absent` has no default, since libraries differ: NaN for XGBoost, and 0 for the others.
  template <typename Real>
  static MatrixView sparse(const Real* values, const std::int32_t* columns,
                           const std::int64_t* row_offsets, std::size_t n_rows,
                           std::size_t n_columns, double absent) {
    MatrixView view = row_major(values, n_rows, n_columns);
    view.row_offsets = row_offsets;
    view.columns = columns;
    view.absent = absent;
    return view;
  }
};

/// Reference rows, from which absent features take their values.
struct Background {
  MatrixView rows;
  /// One per row: finite, not negative and not all zero. Null weighs the rows equally.
  const double* weights = nullptr;
};

}  // namespace vecshap
