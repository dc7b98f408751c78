// Values and interactions of any game, from the payoff of every coalition.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "game/game.hpp"
#include "runtime/parallel.hpp"

namespace vecshap {

/// Payoffs come in slices: all coalitions of the first `n_low` players, the rest being fixed.
class PayoffSource {
 public:
  virtual ~PayoffSource() = default;
  /// [low coalition][output], valid until the next call.
  virtual const double* slice(size_t game, uint32_t first_coalition, int n_low) = 0;
};

struct Enumeration {
  size_t n_games, n_outputs;
  std::vector<size_t> positions;  ///< One per player.
  size_t n_positions;
  bool with_interactions;
  double cycles_per_payoff;
  std::function<std::unique_ptr<PayoffSource>(Worker&)> make_source;
};

void solve(const Enumeration& job, double* out, const Request& request);

}  // namespace vecshap
