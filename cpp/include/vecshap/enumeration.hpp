#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "vecshap/export.h"
#include "vecshap/request.hpp"

namespace vecshap {

/// Enumeration visits 2^n coalitions, and throws `TooLarge` for more players than this.
constexpr std::size_t kMaxEnumeratedPlayers = 25;
VECSHAP_API void check_enumerable(std::size_t n_players);

/// Payoffs in the caller's memory: [game][coalition][output], bit i of a coalition being player i.
struct PayoffTable {
  const double* payoffs;
  std::size_t n_players;
  std::size_t n_games = 1;
  std::size_t n_outputs = 1;
};

/// Writes [game][position][output]. Throws `InvalidInput` for a payoff that is not finite.
VECSHAP_API void game_values(const PayoffTable& table, double* out, const Request& request = {});
/// Writes [game][position][position][output], as `TreeExplainer::interactions` does.
VECSHAP_API void game_interactions(const PayoffTable& table, double* out,
                                   const Request& request = {});

/// Explains trees by evaluating every coalition of the players that they use. It shares only the
/// routing with `TreeExplainer`, and behind a link it gives the output's true Shapley values.
/// The methods are `TreeExplainer`'s.
class VECSHAP_API TreeEnumerator {
 public:
  explicit TreeEnumerator(const Ensemble& ensemble, const GameSetup& setup = {},
                          const RunOptions& options = {});

  const Ensemble& ensemble() const;
  std::size_t n_players() const;
  std::size_t n_outputs() const;
  /// The players that some split reads. Only these count toward the limit and the cost.
  std::size_t n_used_players() const;
  std::vector<double> expected_value(const double* targets = nullptr) const;
  const LeafScales& leaf_scales(const RunOptions& options = {}) const;
  void values(const MatrixView& rows, double* out, const Request& request = {}) const;
  void interactions(const MatrixView& rows, double* out, const Request& request = {}) const;

 private:
  struct VECSHAP_PRIVATE State;
  std::shared_ptr<const State> state_;
};

}  // namespace vecshap
