#pragma once

#include <array>
#include <vector>

#include "model/model.hpp"
#include "runtime/parallel.hpp"
#include "runtime/scratch.hpp"

namespace vecshap {

constexpr size_t tiles_for(size_t n_rows) { return divide_up(n_rows, kTileRows); }

/// Throws `InvalidInput` unless the model can read these rows.
void check_rows(const Model& model, const MatrixView& rows);

/// The background's weights, the greatest being 1. Throws `InvalidInput` for a background that
/// weighs nothing.
std::vector<double> checked_weights(const Model& model, const Background& background);

/// For sparse rows, [column][range_is_missing]: the channel of one kind that reads it, or -1.
using ColumnReaders = std::vector<std::array<int32_t, 2>>;

/// Consecutive rows, transposed into the channels that a model's splits read.
class RowBlock {
 public:
  explicit RowBlock(const Model& model) : model_(model) {}

  void load(const MatrixView& rows, size_t first, size_t n_rows, Worker& worker);

  const Model& model() const { return model_; }
  const Channels& channels() const { return channels_; }
  size_t n_rows() const { return n_rows_; }
  /// Changes whenever the rows do.
  size_t n_loads() const { return n_loads_; }
  size_t n_tiles() const { return tiles_for(n_rows_); }

 private:
  template <typename Input, typename Real>
  void load_as(const MatrixView& rows, size_t first, Worker& worker);

  const Model& model_;
  size_t n_rows_ = 0, n_loads_ = 0;
  Channels channels_{};
  Scratch<std::byte> keys_, codes_;
  ColumnReaders key_readers_, code_readers_;
};

}  // namespace vecshap
