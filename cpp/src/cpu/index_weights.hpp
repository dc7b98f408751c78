// All that differs between Shapley and Banzhaf values, in the forms that the algorithms need.
#pragma once

#include <algorithm>
#include <vector>

#include "cpu/kernels/interface.hpp"
#include "game/plan.hpp"
#include "game/quadrature.hpp"

namespace vecshap {

class IndexWeights {
 public:
  IndexWeights(Index index, const Game& game, const Plan& plan);
  IndexWeights(const IndexWeights&) = delete;

  /// Calls `visit(points, weights, n)` for runs of up to kMaxPoints points, which together
  /// integrate over the chance t that a player is present. Only for games with no background.
  /// Points of weight 0 pad the last run, so that kernels can read whole vectors.
  template <typename Visit>
  void for_each_pass(const Piece& piece, Visit&& visit) const {
    const size_t n = n_points(piece);
    for (size_t first = 0; first < n; first += kMaxPoints)
      visit(&rules_[n].points[first], &rules_[n].weights[first],
            static_cast<int>(std::min<size_t>(kMaxPoints, n - first)));
  }
  size_t n_points(const Piece& piece) const {
    return index_ == Index::banzhaf ? 1 : points_for(piece.max_players);
  }

  /// [absent][present]: the chance that so many given players are absent and so many present.
  /// Either count may be -1 or -2, which gives 0.
  const WeightRow* rows() const { return &rows_[2]; }
  double operator()(int32_t present, int32_t absent) const {
    const WeightRow& row = rows()[absent];
    return row.weights[std::min(present, row.last)];
  }

 private:
  Index index_;
  std::vector<Rule> rules_;  ///< By their number of points.
  std::vector<std::vector<double>> weights_;
  std::vector<WeightRow> rows_;
};

}  // namespace vecshap
