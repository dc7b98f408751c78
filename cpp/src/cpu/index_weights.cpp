#include "cpu/index_weights.hpp"

#include <limits>

namespace vecshap {

IndexWeights::IndexWeights(Index index, const Game& game, const Plan& plan) : index_(index) {
  for (const Piece& piece : plan.pieces) {
    const size_t n = n_points(piece);
    rules_.resize(std::max(rules_.size(), n + 1));
    if (game.has_background() || !rules_[n].points.empty()) continue;
    rules_[n] = gauss_legendre(n);
    rules_[n].points.resize(n + kMaxPoints, 0.5);
    rules_[n].weights.resize(n + kMaxPoints, 0);
  }

  const auto limit = static_cast<int>(game.has_background() ? plan.max_players : kMaxTableBits) + 1;
  const bool is_banzhaf = index == Index::banzhaf;
  double none_present = 1;
  for (int absent = -2; absent <= limit; ++absent) {
    std::vector<double>& row = weights_.emplace_back(2, 0.0);
    if (absent > 0) none_present = is_banzhaf ? none_present / 2 : 1.0 / (absent + 1);
    // Ending a row where it underflows keeps the table small for paths of thousands of players.
    double weight = absent < 0 ? 0 : none_present;
    for (int present = 0; present + absent <= limit && weight >= std::numeric_limits<double>::min();
         ++present) {
      row.push_back(weight);
      weight *= is_banzhaf ? 0.5 : (present + 1.0) / (present + absent + 2);
    }
    row.push_back(0);
    rows_.push_back({&row[2], static_cast<int32_t>(row.size()) - 3});
  }
}

}  // namespace vecshap
