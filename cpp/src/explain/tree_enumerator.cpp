#include "enumeration/tree_payoffs.hpp"
#include "explain/additivity.hpp"
#include "explain/leaf_scales.hpp"
#include "vecshap/enumeration.hpp"

namespace vecshap {

struct TreeEnumerator::State {
  State(const Ensemble& ensemble, const GameSetup& setup, const RunOptions& options)
      : game(ensemble, setup, options) {
    check_enumerable(game.player_of_slot.size());
  }

  void run(const MatrixView& rows, bool with_interactions, double* out,
           const Request& request) const {
    game.check(rows, request);
    const Positions positions(request, game.n_players);
    const size_t n_cells = positions.size * (with_interactions ? positions.size : 1);
    explain_and_check(game, rows, request, out, n_cells, [&](const Request& own) {
      enumerate_trees(game, rows, positions, with_interactions, out, own);
    });
  }

  Game game;
  Lazy<LeafScales> scales;
};

TreeEnumerator::TreeEnumerator(const Ensemble& ensemble, const GameSetup& setup,
                               const RunOptions& options)
    : state_(std::make_shared<State>(ensemble, setup, options)) {}

const Ensemble& TreeEnumerator::ensemble() const { return state_->game.ensemble; }
size_t TreeEnumerator::n_players() const { return state_->game.n_players; }
size_t TreeEnumerator::n_outputs() const { return state_->game.transform.n_outputs(); }
size_t TreeEnumerator::n_used_players() const { return state_->game.player_of_slot.size(); }

std::vector<double> TreeEnumerator::expected_value(const double* targets) const {
  return state_->game.expected_value(targets);
}

const LeafScales& TreeEnumerator::leaf_scales(const RunOptions& options) const {
  return state_->scales.get(options,
                            [&](Worker& worker) { return measure_leaves(state_->game, worker); });
}

void TreeEnumerator::values(const MatrixView& rows, double* out, const Request& request) const {
  state_->run(rows, false, out, request);
}

void TreeEnumerator::interactions(const MatrixView& rows, double* out,
                                  const Request& request) const {
  state_->run(rows, true, out, request);
}

}  // namespace vecshap
