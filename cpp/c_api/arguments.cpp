#include "arguments.hpp"

#include <cstdint>
#include <limits>
#include <string>

#include "runtime/message.hpp"
#include "vecshap/errors.hpp"

namespace vecshap::c_api {
namespace {

using std::size_t;

std::string text_of(Shape shape) {
  std::string text;
  for (const size_t extent : shape) text += message(text.empty() ? "" : " x ", extent);
  return text;
}

size_t magnitude(std::ptrdiff_t stride) { return stride < 0 ? -size_t(stride) : stride; }

void describe_dense(const vecshap_rows& rows, MatrixView& view) {
  if (rows.columns || rows.n_entries) refuse_null("the sparse rows' row_offsets");
  if (size_of({rows.n_rows, rows.n_columns}, "rows") && !view.values)
    throw InvalidInput("the rows have neither doubles nor floats");
  if (!rows.row_stride != !rows.column_stride)
    throw InvalidInput(message("row_stride is ", rows.row_stride, " and column_stride is ",
                               rows.column_stride, ": set both or neither"));
  if (!rows.row_stride) return;
  size_of({rows.n_rows, magnitude(rows.row_stride)}, "rows, at this row_stride,");
  size_of({rows.n_columns, magnitude(rows.column_stride)}, "rows, at this column_stride,");
  view.row_stride = rows.row_stride;
  view.column_stride = rows.column_stride;
}

void describe_sparse(const vecshap_rows& rows, MatrixView& view) {
  if (rows.absent != VECSHAP_ABSENT_IS_ZERO && rows.absent != VECSHAP_ABSENT_IS_MISSING)
    throw InvalidInput(
        "sparse rows need `absent`: VECSHAP_ABSENT_IS_MISSING or VECSHAP_ABSENT_IS_ZERO, as the "
        "model's metadata says");
  if (rows.n_entries && !view.values)
    throw InvalidInput("the sparse rows have neither doubles nor floats");
  // The core checks that the offsets rise, so the last is the greatest.
  const std::int64_t end = rows.row_offsets[size_of({rows.n_rows}, "row_offsets")];
  if (end < 0 || size_t(end) > rows.n_entries)
    throw InvalidInput(message("row_offsets ends at ", end, ", but n_entries is ", rows.n_entries));
  view.row_offsets = rows.row_offsets;
  view.columns = span_of(rows.columns, {rows.n_entries}, "the sparse rows' columns").data;
  if (rows.absent == VECSHAP_ABSENT_IS_MISSING)
    view.absent = std::numeric_limits<double>::quiet_NaN();
}

}  // namespace

void refuse_null(const char* name) { throw InvalidInput(message(name, " is null")); }

size_t size_of(Shape shape, const char* name) {
  constexpr size_t kMaxEntries = PTRDIFF_MAX / sizeof(double);
  size_t size = 1;
  for (const size_t extent : shape) {
    if (extent > kMaxEntries || __builtin_mul_overflow(size, extent, &size) || size > kMaxEntries)
      throw TooLarge(message(name, " would have ", text_of(shape),
                             " entries, which no memory can hold: the limit is ", kMaxEntries));
  }
  return size;
}

void check_array(const void* data, size_t size, Shape shape, const char* name) {
  if (size != size_of(shape, name))
    throw InvalidInput(message(name, " has ", size, " entries, but should have ", text_of(shape)));
  if (size && !data) refuse_null(name);
}

int checked_choice(int number, int last, const char* name) {
  if (number < 0 || number > last)
    throw InvalidInput(message(name, " is ", number, ", but must be from 0 to ", last));
  return number;
}

MatrixView view_of(const vecshap_rows& rows) {
  if (rows.doubles && rows.floats) throw InvalidInput("the rows have both doubles and floats");
  MatrixView view = rows.floats ? MatrixView::row_major(rows.floats, rows.n_rows, rows.n_columns)
                                : MatrixView::row_major(rows.doubles, rows.n_rows, rows.n_columns);
  rows.row_offsets ? describe_sparse(rows, view) : describe_dense(rows, view);
  return view;
}

Background background_of(const vecshap_background& background) {
  if (background.weights || background.n_weights)
    check_array(background.weights, background.n_weights, {background.rows.n_rows}, "weights");
  return {view_of(background.rows), background.weights};
}

RunOptions options_of(const vecshap_run& run) {
  RunOptions options{run.n_threads, {}};
  if (run.on_progress)
    options.on_progress = [report = run.on_progress, context = run.context](double fraction) {
      return report(fraction, context);
    };
  return options;
}

Request request_of(const vecshap_request& given, Shape target_shape) {
  if (given.targets || given.n_targets)
    check_array(given.targets, given.n_targets, target_shape, "targets");
  Request request;
  request.index = Index(checked_choice(given.index, VECSHAP_INDEX_BANZHAF, "index"));
  request.targets = given.targets;
  request.run = options_of(given.run);
  return request;
}

}  // namespace vecshap::c_api
