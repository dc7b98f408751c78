#include "model/row_block.hpp"

#include <algorithm>
#include <cmath>

#include "model/order_key.hpp"
#include "runtime/message.hpp"
#include "vecshap/errors.hpp"

namespace vecshap {
namespace {

/// Turns a channel's numbers into its keys, or its codes.
template <typename Real, bool Categorical>
class Encoder {
 public:
  using Encoded = std::conditional_t<Categorical, int32_t, KeyOf<Real>>;

  Encoder(const EnsembleTraits& traits, const Channel& channel)
      : low_(channel.range_is_missing ? static_cast<Real>(traits.missing_low) : 1),
        high_(channel.range_is_missing ? static_cast<Real>(traits.missing_high) : 0),
        toward_zero_(traits.codes_round_toward_zero) {}

  Encoded operator()(Real x) const {
    const bool is_missing = (x != x) | ((x >= low_) & (x <= high_));
    if constexpr (Categorical) {
      const bool is_code = (toward_zero_ ? x > -1 : x >= 0) && x < Real(1u << 31);
      return is_missing ? kMissingKey<Encoded> : is_code ? static_cast<Encoded>(x) : -1;
    } else {
      return is_missing ? kMissingKey<Encoded> : order_key(x);
    }
  }

 private:
  Real low_, high_;
  bool toward_zero_;
};

/// Writes some rows into the channels of one kind, [channel][row].
template <typename Input, typename Encode>
struct ChannelWriter {
  using Encoded = typename Encode::Encoded;

  /// Returns the channels. Lanes past the last row hold any valid number.
  const Encoded* write(Scratch<std::byte>& memory, ColumnReaders& readers, Worker& worker) const {
    const size_t size = channels.size() * stride;
    if (size == 0) return nullptr;
    auto* out = reinterpret_cast<Encoded*>(memory.reserve((size + kTileRows) * sizeof(Encoded)));
    std::fill_n(out + size, kTileRows, 0);
    rows.row_offsets ? write_sparse(readers, out, worker) : write_dense(out, worker);
    return out;
  }

  void write_dense(Encoded* out, Worker& worker) const {
    for (size_t start = 0; start < n_rows; start += kTileRows) {
      const auto n = static_cast<ptrdiff_t>(std::min<size_t>(kTileRows, n_rows - start));
      const Input* top = values() + ptrdiff_t(first + start) * rows.row_stride;
      Input gathered[kTileRows] = {};
      for (size_t i = 0; i < channels.size(); ++i) {
        const Encode encode(traits, channels[i]);
        const Input* column = top + channels[i].column * rows.column_stride;
        Encoded* tile = out + i * stride + start;
        if (stride < kTileRows) {
          for (ptrdiff_t row = 0; row < n; ++row) tile[row] = encode(column[row * rows.row_stride]);
          continue;
        }
        for (ptrdiff_t row = 0; row < n; ++row) gathered[row] = column[row * rows.row_stride];
        for (int row = 0; row < kTileRows; ++row) tile[row] = encode(gathered[row]);
      }
      worker.spend(3.0 * n * channels.size());
    }
  }

  void write_sparse(ColumnReaders& readers, Encoded* out, Worker& worker) const {
    if (readers.empty()) {
      readers.assign(rows.n_columns, {-1, -1});
      for (size_t i = 0; i < channels.size(); ++i)
        readers[channels[i].column][channels[i].range_is_missing] = static_cast<int32_t>(i);
    }
    for (size_t i = 0; i < channels.size(); ++i) {
      std::fill_n(out + i * stride, stride, Encode(traits, channels[i])(rows.absent));
      worker.spend(stride);
    }
    for (size_t row = 0; row < n_rows; ++row) {
      const int64_t begin = rows.row_offsets[first + row], end = rows.row_offsets[first + row + 1];
      for (int64_t entry = begin; entry < end; ++entry)
        for (const int32_t i : readers[rows.columns[entry]])
          if (i >= 0) out[i * stride + row] = Encode(traits, channels[i])(values()[entry]);
      worker.spend(10.0 * (end - begin));
    }
  }

  const Input* values() const { return static_cast<const Input*>(rows.values); }

  const EnsembleTraits& traits;
  const std::vector<Channel>& channels;
  const MatrixView& rows;
  size_t first, n_rows, stride;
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
  ++n_loads_;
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
  // A few rows are stored unpadded. Otherwise the stride is an odd number of tiles, which avoids
  // cache conflicts between channels.
  const size_t stride = n_rows_ <= kTileRows / 4 ? n_rows_ : (n_tiles() | 1) * kTileRows;
  const ChannelWriter<Input, Encoder<Real, false>> keys{
      model_.traits, model_.numeric_channels, rows, first, n_rows_, stride};
  const ChannelWriter<Input, Encoder<Real, true>> codes{
      model_.traits, model_.categorical_channels, rows, first, n_rows_, stride};
  channels_ = {keys.write(keys_, key_readers_, worker),
               codes.write(codes_, code_readers_, worker),
               stride,
               sizeof(Real) == 8,
               model_.set_offsets.data(),
               model_.set_words.data()};
}

}  // namespace vecshap
