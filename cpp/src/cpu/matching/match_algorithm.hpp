// Interventional values by matching each row with each background row, a leaf at a time.
#pragma once

#include "cpu/index_weights.hpp"
#include "cpu/routed_piece.hpp"
#include "game/path_walker.hpp"
#include "runtime/parallel.hpp"

namespace vecshap {

class MatchAlgorithm {
 public:
  /// Where matches are added, and what each pair of rows weighs there.
  struct Target {
    const double* weights;  ///< [row][background row, from the first of the call]
    size_t weights_stride;
    Sums sums;
  };

  MatchAlgorithm(const Game& game, const IndexWeights& weights, SlotLayout layout)
      : game_(game), weights_(weights), layout_(layout), walker_(layout) {}

  /// Rough cycles for the leaf that ends the walker's path.
  double cost(const Piece& piece, const PathWalker& path, size_t n_rows) const;

  /// Whether the one-row kernel applies. It takes a third of the time of the kernel for many rows.
  bool has_row_kernel(size_t max_players, size_t n_targets) const {
    return !layout_.pairs && n_targets == 1 && max_players <= kMaxRowMatchPlayers;
  }

  /// Adds the leaves that `wanted` edges lead to (all, if that is null), against the background
  /// rows from `background_begin`, which starts a chunk, up to `background_end`.
  void add(const Piece& piece, const char* wanted, const RowBlock& rows, size_t background_begin,
           size_t background_end, Span<Target> targets, Worker& worker);

  /// The same for all the leaves and a block of one row. Its last digits can differ from `add`'s.
  void add_row(const Piece& piece, const RowBlock& row, size_t background_begin,
               size_t background_end, Span<Target> targets, Worker& worker);

 private:
  void prepare(const Piece& piece, size_t n_rows, size_t n_background);
  void read_background(int32_t edge, uint64_t* followers) const;
  bool may_match_below(const Piece& piece, int32_t edge);
  bool find_matches();
  void credit_pairs(const MatchCredit& credit, size_t row);

  const Game& game_;
  const IndexWeights& weights_;
  SlotLayout layout_;
  PathWalker walker_;
  RoutedPiece routed_rows_, routed_background_;

  LeafMatches leaf_{};
  uint64_t in_chunk_[kChunkWords];
  int32_t background_failures_[kChunkRows];
  Scratch<const RowBits*> row_bits_;
  Scratch<uint64_t> background_fails_, matches_;
  Scratch<uint64_t> possible_;  ///< [frame][kChunkWords]: background rows that may match.
  Scratch<int64_t> row_failures_;
  Scratch<Pattern> background_patterns_;
  Scratch<int32_t> members_;
  Scratch<double> with_absent_;
  Scratch<std::byte> row_scratch_;
};

}  // namespace vecshap
