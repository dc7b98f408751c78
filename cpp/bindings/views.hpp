// Views over numpy's arrays.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <optional>

#include "vecshap/vecshap.hpp"

namespace vecshap::bindings {

namespace py = pybind11;
using std::int32_t, std::int64_t, std::size_t;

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

inline const double* doubles_or_null(py::handle array, size_t size) {
  const auto span = span_of<double>(array);
  return array.is_none() ? nullptr : sized(span.data, span.size, size);
}

template <typename Real>
Real* output(Array<Real>& out, size_t size) {
  return sized(out.mutable_data(), out.size(), size);
}

/// Views an aligned array of floats or doubles as rows, or as one row if it is 1-D.
inline std::optional<MatrixView> dense_view_of(py::handle matrix) {
  MatrixView view;
  view.is_double = py::isinstance<py::array_t<double>>(matrix);
  if (!view.is_double && !py::isinstance<py::array_t<float>>(matrix)) return std::nullopt;
  const auto values = py::reinterpret_borrow<py::array>(matrix);
  const py::ssize_t last = values.ndim() - 1, size = values.itemsize();
  constexpr int kAligned = 0x100;  // NPY_ARRAY_ALIGNED
  if (last < 0 || last > 1 || !(values.flags() & kAligned)) return std::nullopt;
  view.values = values.data();
  view.n_rows = last ? values.shape(0) : 1;
  view.n_columns = values.shape(last);
  view.row_stride = last ? values.strides(0) / size : 0;
  view.column_stride = values.strides(last) / size;
  return view;
}

/// Views a 2-D array, or the tuple (values, columns, row_offsets, n_columns, absent).
inline MatrixView view_of(py::handle matrix) {
  const bool is_sparse = py::isinstance<py::tuple>(matrix);
  const py::object source =
      is_sparse ? matrix[py::int_(0)] : py::reinterpret_borrow<py::object>(matrix);
  const std::optional<MatrixView> dense = dense_view_of(source);
  if (!dense) throw py::type_error("rows must be aligned float32 or float64");
  if (!is_sparse) return *dense;
  MatrixView view = *dense;
  const auto values = py::reinterpret_borrow<py::array>(source);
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

inline Background background_of(py::handle rows, py::handle weights) {
  const MatrixView view = view_of(rows);
  return {view, doubles_or_null(weights, view.n_rows)};
}

}  // namespace vecshap::bindings
