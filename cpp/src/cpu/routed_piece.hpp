#pragma once

#include <algorithm>

#include "cpu/kernels/interface.hpp"
#include "cpu/route_cache.hpp"
#include "game/plan.hpp"
#include "model/row_block.hpp"
#include "runtime/scratch.hpp"

namespace vecshap {

/// Which of some rows meet each condition of a piece, and follow each of its edges.
class RoutedPiece {
 public:
  explicit RoutedPiece(size_t cache_bytes = 0) : cache_(cache_bytes) {}

  /// How many rows to route at once: up to `wanted`, and fewer for a huge piece.
  static size_t rows_at_once(const Piece& piece, size_t wanted) {
    return std::clamp<size_t>((wanted << 10) / piece.splits.size, kTileRows, wanted) / kTileRows *
           kTileRows;
  }

  /// `first_row` starts a tile.
  void route(const Piece& piece, const RowBlock& rows, size_t first_row, size_t n_rows) {
    route_conditions(piece, rows, first_row, n_rows);
    follow_edges(piece);
  }

  /// Routes patterns in place of rows: pattern p goes left at condition i if its bit i is set.
  void route_patterns(const Piece& piece, size_t first_row, size_t n_rows) {
    static constexpr RowBits kLowBits[] = {0xaaaaaaaa, 0xcccccccc, 0xf0f0f0f0, 0xff00ff00,
                                           0xffff0000};
    n_tiles_ = tiles_for(n_rows);
    RowBits* out = conditions_.reserve(piece.conditions.size * n_tiles_);
    for (size_t i = 0; i < piece.conditions.size; ++i)
      for (size_t row = first_row; row < first_row + n_rows; row += kTileRows)
        *out++ = i < std::size(kLowBits) ? kLowBits[i] : -RowBits(row >> i & 1);
    follow_edges(piece);
  }

  void route_conditions(const Piece& piece, const RowBlock& rows, size_t first_row, size_t n_rows) {
    n_tiles_ = tiles_for(n_rows);
    const size_t first_tile = first_row / kTileRows;
    RowBits* out = conditions_.reserve(piece.conditions.size * n_tiles_);
    if (!cache_.is_useful_for(n_tiles_))
      return kernels().route(rows.channels(), piece.conditions.data, piece.conditions.size,
                             first_tile, n_tiles_, out);
    for (size_t i = 0; i < piece.conditions.size; ++i)
      cache_.route(rows, piece.conditions[i], first_tile, n_tiles_, out + i * n_tiles_);
  }

  size_t n_tiles() const { return n_tiles_; }
  const RowBits* condition(size_t index) const { return conditions_.data() + index * n_tiles_; }
  const RowBits* edge(size_t index) const { return edges_.data() + index * n_tiles_; }

 private:
  void follow_edges(const Piece& piece) {
    // Matching reads a whole chunk of bits from any edge, so the last edge needs padding.
    constexpr size_t kSpare = kChunkRows / kTileRows;
    const size_t size = 2 * piece.splits.size * n_tiles_;
    std::fill_n(edges_.reserve(size + kSpare) + size, kSpare, 0);
    kernels().follow_edges(piece.splits.data, piece.splits.size, conditions_.data(), n_tiles_,
                           edges_.data());
  }

  size_t n_tiles_ = 0;
  Scratch<RowBits> conditions_, edges_;
  RouteCache cache_;
};

/// Views of the sums that start at a later row, which must start a tile, or at a later slot.
inline Sums from_row(Sums sums, size_t row) {
  return {sums.data + row / kTileRows * sums.tile_stride, sums.tile_stride, sums.slot_stride};
}
inline Sums from_slot(Sums sums, size_t slot) {
  return {sums.data + slot * sums.slot_stride, sums.tile_stride, sums.slot_stride};
}

}  // namespace vecshap
