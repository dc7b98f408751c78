#include "row_block.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "dispatch.hpp"
#include "message.hpp"
#include "order_key.hpp"
#include "vecshap/errors.hpp"

namespace vecshap {
namespace {

using std::int32_t, std::int64_t, std::size_t;

/// Turns one column of a tile into a channel's keys or codes.
template <typename Real>
class Encoder {
 public:
  Encoder(const EnsembleTraits& traits, const Channel& channel)
      : low_(channel.range_is_missing ? static_cast<Real>(traits.missing_low) : 1),
        high_(channel.range_is_missing ? static_cast<Real>(traits.missing_high) : 0),
        toward_zero_(traits.codes_round_toward_zero) {}

  void keys(const Real* x, KeyOf<Real>* out) const {
    for (int i = 0; i < kTileRows; ++i)
      out[i] = is_missing(x[i]) ? kMissingKey<KeyOf<Real>> : order_key(x[i]);
  }

  void codes(const Real* x, int32_t* out) const {
    for (int i = 0; i < kTileRows; ++i) {
      const bool is_code = (toward_zero_ ? x[i] > -1 : x[i] >= 0) && x[i] < Real(1u << 31);
      out[i] = is_missing(x[i]) ? kMissingKey<int32_t> : is_code ? static_cast<int32_t>(x[i]) : -1;
    }
  }

 private:
  bool is_missing(Real x) const { return (x != x) | ((x >= low_) & (x <= high_)); }
  Real low_, high_;
  bool toward_zero_;
};

}  // namespace

void check_rows(const Model& model, const MatrixView& rows) {
  if (int64_t(rows.n_columns) != model.traits.n_columns)
    throw InvalidInput(message("the rows have ", rows.n_columns, " columns, but the model reads ",
                               model.traits.n_columns));
  if (!rows.row_offsets) return;
  for (size_t row = 0; row < rows.n_rows; ++row) {
    if (rows.row_offsets[row] < 0 || rows.row_offsets[row] > rows.row_offsets[row + 1])
      throw InvalidInput(message("the sparse rows' offsets are out of order at row ", row));
  }
  for (int64_t i = rows.row_offsets[0]; i < rows.row_offsets[rows.n_rows]; ++i) {
    if (rows.columns[i] < 0 || size_t(rows.columns[i]) >= rows.n_columns)
      throw InvalidInput(message("sparse entry ", i, " is in column ", rows.columns[i],
                                 ", but there are ", rows.n_columns));
  }
}

std::vector<double> checked_weights(const Model& model, const Background& background) {
  check_rows(model, background.rows);
  const size_t n_rows = background.rows.n_rows;
  if (n_rows == 0) throw InvalidInput("the background has no rows");
  std::vector<double> weights(n_rows, 1);
  if (background.weights) std::copy_n(background.weights, n_rows, weights.begin());
  for (size_t row = 0; row < n_rows; ++row) {
    if (!(weights[row] >= 0 && std::isfinite(weights[row])))
      throw InvalidInput(message("the weight of background row ", row, " is ", weights[row],
                                 ", but weights must be finite and not negative"));
  }
  const double greatest = *std::max_element(weights.begin(), weights.end());
  if (greatest == 0) throw InvalidInput("the background's weights are all zero");
  for (double& weight : weights) weight /= greatest;  // So that their sum cannot overflow.
  return weights;
}

void RowBlock::load(const MatrixView& rows, size_t first, size_t n_rows, Worker& worker) {
  n_rows_ = n_rows;
  if (rows.row_offsets && used_rank_.empty()) {
    used_rank_.assign(rows.n_columns, -1);
    for (const auto* channels : {&model_.numeric_channels, &model_.categorical_channels})
      for (const Channel& channel : *channels)
        if (used_rank_[channel.column] < 0) used_rank_[channel.column] = n_used_++;
  }
  if (model_.traits.float32) {
    rows.is_double ? load_as<double, float>(rows, first, worker)
                   : load_as<float, float>(rows, first, worker);
  } else {
    rows.is_double ? load_as<double, double>(rows, first, worker)
                   : load_as<float, double>(rows, first, worker);
  }
}

template <typename Input, typename Real>
void RowBlock::load_as(const MatrixView& rows, size_t first, Worker& worker) {
  using Key = KeyOf<Real>;
  // An odd number of tiles spreads the channels over the cache's sets.
  const size_t stride = (n_tiles() | 1) * kTileRows;
  auto* keys =
      reinterpret_cast<Key*>(keys_.reserve(model_.numeric_channels.size() * stride * sizeof(Key)));
  int32_t* codes = codes_.reserve(model_.categorical_channels.size() * stride);
  channels_ = {
      keys, codes, stride, sizeof(Key) == 8, model_.set_offsets.data(), model_.set_words.data()};

  const auto* values = static_cast<const Input*>(rows.values);
  std::vector<Real> expanded;  // A sparse tile's used columns, [column][row].
  for (size_t start = 0; start < n_rows_; start += kTileRows) {
    const auto n = static_cast<std::ptrdiff_t>(std::min<size_t>(kTileRows, n_rows_ - start));
    const auto top = static_cast<std::ptrdiff_t>(first + start);
    if (rows.row_offsets) {
      expanded.assign(n_used_ * kTileRows, static_cast<Real>(rows.absent));
      for (std::ptrdiff_t row = 0; row < n; ++row)
        for (int64_t i = rows.row_offsets[top + row]; i < rows.row_offsets[top + row + 1]; ++i)
          if (const int32_t rank = used_rank_[rows.columns[i]]; rank >= 0)
            expanded[size_t(rank) * kTileRows + row] = static_cast<Real>(values[i]);
    }
    Real gathered[kTileRows] = {};
    const auto read = [&](const Channel& channel) -> const Real* {
      if (rows.row_offsets) return &expanded[size_t(used_rank_[channel.column]) * kTileRows];
      const Input* column = values + top * rows.row_stride + channel.column * rows.column_stride;
      for (std::ptrdiff_t row = 0; row < n; ++row)
        gathered[row] = static_cast<Real>(column[row * rows.row_stride]);
      return gathered;
    };
    for (size_t i = 0; i < model_.numeric_channels.size(); ++i) {
      const Channel& channel = model_.numeric_channels[i];
      Encoder<Real>(model_.traits, channel).keys(read(channel), keys + i * stride + start);
    }
    for (size_t i = 0; i < model_.categorical_channels.size(); ++i) {
      const Channel& channel = model_.categorical_channels[i];
      Encoder<Real>(model_.traits, channel).codes(read(channel), codes + i * stride + start);
    }
    worker.spend(3.0 * kTileRows * model_.n_channels());
  }
}

void RowBlock::find_leaves(const Tree& tree, int32_t* out) const {
  kernels().find_leaves(channels_, model_.conditions.data(), model_.branches.data(), tree.root,
                        n_rows_, out);
}

void RowBlock::add_predictions(double* out) const {
  const size_t n_outputs = model_.base_value.size(), width = model_.traits.leaf_width;
  std::vector<int32_t> leaves(n_rows_);
  for (const Tree& tree : model_.trees) {
    find_leaves(tree, leaves.data());
    for (size_t k = 0; k < width; ++k)
      for (size_t row = 0; row < n_rows_; ++row)
        out[row * n_outputs + tree.output + k] += model_.leaf(leaves[row])[k];
  }
  for (size_t row = 0; row < n_rows_; ++row)
    for (size_t k = 0; k < n_outputs; ++k) out[row * n_outputs + k] += model_.base_value[k];
}

}  // namespace vecshap
