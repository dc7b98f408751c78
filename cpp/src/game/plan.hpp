// A model laid out for the kernels. Values are linear in the leaves, so the plan is free to write
// each tree as a sum of simpler ones: a constant, and *pieces* that have one output and a few
// hundred splits. A piece is a subtree under the path that leads to it, with zeros elsewhere.
#pragma once

#include <list>
#include <vector>

#include "game/game.hpp"
#include "game/split.hpp"

namespace vecshap {

struct Piece {
  Span<Split> splits;          ///< In pre-order.
  Span<Condition> conditions;  ///< Most duplicates are removed.
  Span<uint32_t> steps;        ///< The soft tree's traversal: see kStepBits.
  double leaf_limit;           ///< A leaf of greater magnitude is outsized: see `LeafScales`.
  int32_t output;
  int32_t max_players;  ///< The most distinct players on one path.
  int32_t n_frames;     ///< One more than the largest `Split::frame`.

  size_t n_levels() const { return (n_frames + 1) / 2; }
  int32_t child(int32_t edge) const { return splits[edge / 2].child[edge % 2]; }
  double value(int32_t edge) const { return splits[edge / 2].value[edge % 2]; }
  size_t child_frame(int32_t edge) const { return (splits[edge / 2].frame | 1) + 1 + edge % 2; }
  /// The product of the shares of this edge and the earlier ones on its player.
  double z(int32_t edge) const {
    const Split& split = splits[edge / 2];
    return split.z * (edge % 2 ? 1 - split.share : split.share);
  }
};

/// Owns the pieces' arrays. Each vector holds many, and never grows past its first capacity.
struct PieceStore {
  std::vector<std::vector<Split>> splits;
  std::vector<std::vector<Condition>> conditions;
  std::vector<std::vector<uint32_t>> steps;
};

struct Plan {
  Plan(const Game& game, const std::vector<double>& leaf_limits, const RunOptions& options);
  Plan(const Plan&) = delete;

  std::vector<Piece> pieces;
  /// The outputs are two class probabilities. The second has no pieces: its values are the
  /// negatives of the first's.
  bool mirrors_second_output;
  /// Maxima and a total over the pieces.
  size_t max_players = 0, max_splits = 0, max_levels = 0, n_splits = 0;
  double mean_players = 0;  ///< The mean of the pieces' `max_players`, weighted by splits.

 private:
  std::list<PieceStore> stores_;
};

}  // namespace vecshap
