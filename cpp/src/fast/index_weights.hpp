// All that differs between Shapley and Banzhaf values, in the forms that the routes need.
#pragma once

#include <map>
#include <vector>

#include "fast/plan.hpp"
#include "kernels/table.hpp"
#include "quadrature.hpp"

namespace vecshap {

class IndexWeights {
 public:
  IndexWeights(Index index, const Game& game, const Plan& plan);
  IndexWeights(const IndexWeights&) = delete;

  /// Integrates over the chance t that a player is present. Only for games with no background.
  const Rule& rule(const Piece& piece) const { return rules_.at(n_points(piece)); }
  std::size_t n_points(const Piece& piece) const {
    return index_ == Index::banzhaf ? 1 : points_for(piece.most_players);
  }

  /// [absent][present]: the chance that so many given players are absent and so many present.
  /// Either count may be -1 or -2, which gives 0.
  const WeightRow* rows() const { return &rows_[2]; }
  double operator()(std::int32_t present, std::int32_t absent) const {
    const WeightRow& row = rows()[absent];
    return row.weights[std::min(present, row.last)];
  }

 private:
  Index index_;
  std::map<std::size_t, Rule> rules_;
  std::vector<std::vector<double>> weights_;
  std::vector<WeightRow> rows_;
};

}  // namespace vecshap
