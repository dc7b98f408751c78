// A model laid out for the kernels. Values are linear in the leaves, so the plan is free to write
// each tree as a sum of simpler ones: a constant, and *pieces* that have one output and a few
// hundred splits. A piece is a subtree under the path that leads to it, with zeros elsewhere.
#pragma once

#include <cstdint>
#include <list>
#include <vector>

#include "game/game.hpp"
#include "game/split.hpp"

namespace vecshap {

struct Piece {
  Span<Split> splits;          ///< In pre-order.
  Span<Condition> conditions;  ///< Without most repeats.
  Span<std::uint32_t> steps;   ///< The soft tree's order of work.
  std::int32_t output;
  std::int32_t most_players;  ///< On one path.
  std::int32_t n_frames;

  std::size_t n_levels() const { return (n_frames + 1) / 2; }
  std::int32_t child(std::int32_t edge) const { return splits[edge / 2].child[edge % 2]; }
  double value(std::int32_t edge) const { return splits[edge / 2].value[edge % 2]; }
  std::size_t child_frame(std::int32_t edge) const {
    return (splits[edge / 2].frame | 1) + 1 + edge % 2;
  }
  /// The product of the shares of this edge and the earlier ones on its player.
  double z(std::int32_t edge) const {
    const Split& split = splits[edge / 2];
    return split.z * (edge % 2 ? 1 - split.share : split.share);
  }
};

/// What pieces view. Each vector holds many pieces, and is never grown past its first capacity.
struct PieceStore {
  std::vector<std::vector<Split>> splits;
  std::vector<std::vector<Condition>> conditions;
  std::vector<std::vector<std::uint32_t>> steps;
};

struct Plan {
  Plan(const Game& game, const RunOptions& options);
  Plan(const Plan&) = delete;

  std::vector<Piece> pieces;
  /// The second of two class probabilities moves opposite to the first, and has no pieces.
  bool mirrors_second_output;
  /// Over the pieces.
  std::size_t most_players = 0, most_splits = 0, most_levels = 0, n_splits = 0;
  double mean_players = 0;  ///< Of the pieces' `most_players`, weighted by their splits.

 private:
  std::list<PieceStore> stores_;
};

}  // namespace vecshap
