#include "vecshap/tree_explainer.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "cpu/engine.hpp"
#include "explain/additivity.hpp"
#include "explain/leaf_scales.hpp"
#include "game/path_walker.hpp"
#include "game/slot_job.hpp"
#include "runtime/lazy.hpp"
#include "runtime/message.hpp"
#include "vecshap/errors.hpp"

namespace vecshap {
namespace {

constexpr size_t kMaxInteractingPlayers = 2048;

PairIndex pairs_on_paths(const Plan& plan, Worker& worker) {
  PairIndex index;
  PathWalker walker;
  for (const Piece& piece : plan.pieces) {
    walker.start(piece);
    walker.walk_below(0, [&](int32_t edge) {
      const Split& split = piece.splits[edge / 2];
      if (edge % 2 == 0 && split.previous_edge < 0)
        for (int32_t i = 0; i + 1 < walker.n_players(); ++i)
          index.add(walker.slots()[i], split.slot);
      worker.spend(10.0 * walker.n_players());
      return true;
    });
  }
  return index;
}

/// Chosen cells of the matrix. Each is a weighted sum of slots, and only those are computed.
struct ChosenCells {
  struct Term {
    size_t cell, slot;
    double weight;
  };

  void add_pair(size_t cell, int32_t a, int32_t b, double weight) {
    index.add(a, b);
    terms.push_back({cell, n_singles + index.find(a, b), weight});
  }

  size_t n_singles;
  PairIndex index{};
  std::vector<Term> terms{};
};

}  // namespace

struct TreeExplainer::State {
  State(const Ensemble& ensemble, const GameSetup& setup, const RunOptions& options)
      : game(ensemble, setup, options) {}

  const LeafScales& scales(const RunOptions& options) const {
    return lazy_scales.get(options, [&](Worker& worker) { return measure_leaves(game, worker); });
  }

  const Plan& plan(const RunOptions& options) const {
    return lazy_plan.get(options, [&](Worker&) {
      return Plan(game, scales(options).limits, with_zero_progress(options));
    });
  }

  void check_interactions_defined(const RunOptions& options) const {
    if (!game.transform.is_identity())
      throw InvalidInput("interactions are not defined for values rescaled behind a link");
    if (const size_t most = plan(options).max_players; most > kMaxInteractingPlayers)
      throw TooLarge(message("a path has ", most,
                             " distinct players, and the limit for interactions is ",
                             kMaxInteractingPlayers));
  }

  const PairIndex& all_pairs(const RunOptions& options) const {
    check_interactions_defined(options);
    return lazy_pairs.get(options,
                          [&](Worker& worker) { return pairs_on_paths(plan(options), worker); });
  }

  ChosenCells choose_cells(Span<PlayerPair> pairs, const RunOptions& options) const {
    ChosenCells chosen{game.player_of_slot.size()};
    std::multimap<int32_t, size_t> diagonal_cells;  // By slot.
    run_alone(options, [&](Worker& worker) {
      for (size_t cell = 0; cell < pairs.size; ++cell) {
        worker.spend(100);
        for (const int32_t player : pairs[cell])
          if (player < 0 || size_t(player) >= game.n_players)
            throw InvalidInput(message("pair ", cell, " names player ", player, ", but there are ",
                                       game.n_players));
        const int32_t a = game.slot_of_player[pairs[cell][0]],
                      b = game.slot_of_player[pairs[cell][1]];
        if (a < 0 || b < 0) continue;
        if (a != b) {
          chosen.add_pair(cell, a, b, 0.5);
          continue;
        }
        chosen.terms.push_back({cell, size_t(a), 1});
        diagonal_cells.emplace(a, cell);
      }
      if (diagonal_cells.empty()) return;
      for (const SlotPair& pair : all_pairs(options).pairs()) {
        worker.spend(100);
        for (const int32_t slot : pair)
          for (auto [found, end] = diagonal_cells.equal_range(slot); found != end; ++found)
            chosen.add_pair(found->second, pair[0], pair[1], -0.5);
      }
    });
    return chosen;
  }

  /// Calls `fill(sums, cells)` for each row, with that row's `row_size` cells of `out`.
  template <typename Real, typename Fill>
  void write_rows(const MatrixView& rows, const Request& request, const PairIndex* pairs, Real* out,
                  size_t row_size, Fill&& fill) const {
    game.check(rows, request);
    if (request.index == Index::banzhaf && !game.transform.is_identity())
      throw InvalidInput("Banzhaf values are not defined for values rescaled behind a link");
    constexpr bool is_float = std::is_same_v<Real, float>;
    // Larger leaves would overflow on the way, even where the values themselves fit.
    const bool floats_suffice = game.model().output_bound < 1e30;
    const bool may_overflow = is_float && !(floats_suffice && game.transform.is_identity());
    const std::function write_row = [&](size_t row, const RowSums& sums) {
      Real* cells = out + row * row_size;
      fill(sums, cells);
      if (may_overflow &&
          !std::all_of(cells, cells + row_size, [](Real x) { return std::isfinite(x); }))
        throw InvalidInput(
            "a value is too large for float32, whose limit is 3.4e38: ask for float64");
    };
    engine.run(game, plan(request.run),
               {rows,
                request,
                {game.player_of_slot.size(), pairs},
                pairs && pairs == lazy_pairs.find(),
                is_float && floats_suffice,
                row_size,
                write_row});
  }

  /// The same for rows of `n_cells` cells per output, which add up to the model's output.
  template <typename Real, typename Fill>
  void write_checked_rows(const MatrixView& rows, const Request& request, const PairIndex* pairs,
                          Real* out, size_t n_cells, Fill&& fill) const {
    explain_and_check(game, rows, request, out, n_cells, [&](const Request& own) {
      write_rows(rows, own, pairs, out, n_cells * game.transform.n_outputs(), fill);
    });
  }

  template <typename Real>
  void values(const MatrixView& rows, Real* out, const Request& request) const {
    const std::vector<int32_t>& players = game.player_of_slot;
    const Positions positions(request, game.n_players);
    const size_t width = game.transform.n_outputs(), n_cells = positions.size;
    write_checked_rows(rows, request, nullptr, out, n_cells, [&](const RowSums& sums, Real* cells) {
      if (players.size() < n_cells) std::fill_n(cells, n_cells * width, 0);
      for (size_t k = 0; k < width; ++k)
        for (size_t slot = 0; slot < players.size(); ++slot)
          cells[positions[players[slot]] * width + k] = sums(slot, k);
    });
  }

  template <typename Real>
  void interactions(const MatrixView& rows, Real* out, const Request& request) const {
    const PairIndex& index = all_pairs(request.run);
    const std::vector<int32_t>& players = game.player_of_slot;
    const Positions positions(request, game.n_players);
    const size_t width = game.transform.n_outputs(), n_cells = positions.size * positions.size;
    write_checked_rows(rows, request, &index, out, n_cells, [&](const RowSums& sums, Real* cells) {
      std::fill_n(cells, n_cells * width, 0);
      for (size_t k = 0; k < width; ++k) {
        const auto cell = [&](size_t a, size_t b) -> Real& {
          return cells[(positions[players[a]] * positions.size + positions[players[b]]) * width +
                       k];
        };
        size_t slot = 0;
        for (; slot < players.size(); ++slot) cell(slot, slot) = sums(slot, k);
        for (const auto [a, b] : index.pairs()) {
          const Real half = sums(slot++, k) / 2;
          cell(a, b) = cell(b, a) = half;
          cell(a, a) -= half;
          cell(b, b) -= half;
        }
      }
    });
  }

  template <typename Real>
  void pair_interactions(const MatrixView& rows, Span<PlayerPair> pairs, Real* out,
                         const Request& request) const {
    check_interactions_defined(request.run);
    const ChosenCells chosen = choose_cells(pairs, request.run);
    const size_t width = game.transform.n_outputs(), row_size = pairs.size * width;
    write_rows(rows, request, &chosen.index, out, row_size, [&](const RowSums& sums, Real* cells) {
      std::fill_n(cells, row_size, 0);
      for (size_t k = 0; k < width; ++k)
        for (const auto& term : chosen.terms)
          cells[term.cell * width + k] += term.weight * sums(term.slot, k);
    });
  }

  Game game;
  Lazy<LeafScales> lazy_scales;
  Lazy<Plan> lazy_plan;
  Lazy<PairIndex> lazy_pairs;
  CpuEngine engine;
};

TreeExplainer::TreeExplainer(const Ensemble& ensemble, const GameSetup& setup,
                             const RunOptions& options)
    : state_(std::make_shared<State>(ensemble, setup, options)) {}

const Ensemble& TreeExplainer::ensemble() const { return state_->game.ensemble; }
size_t TreeExplainer::n_players() const { return state_->game.n_players; }
size_t TreeExplainer::n_outputs() const { return state_->game.transform.n_outputs(); }

std::vector<double> TreeExplainer::expected_value(const double* targets) const {
  return state_->game.expected_value(targets);
}

const LeafScales& TreeExplainer::leaf_scales(const RunOptions& options) const {
  return state_->scales(options);
}

void TreeExplainer::values(const MatrixView& rows, double* out, const Request& request) const {
  state_->values(rows, out, request);
}
void TreeExplainer::values(const MatrixView& rows, float* out, const Request& request) const {
  state_->values(rows, out, request);
}

void TreeExplainer::interactions(const MatrixView& rows, double* out,
                                 const Request& request) const {
  state_->interactions(rows, out, request);
}
void TreeExplainer::interactions(const MatrixView& rows, float* out, const Request& request) const {
  state_->interactions(rows, out, request);
}

void TreeExplainer::pair_interactions(const MatrixView& rows, Span<PlayerPair> pairs, double* out,
                                      const Request& request) const {
  state_->pair_interactions(rows, pairs, out, request);
}
void TreeExplainer::pair_interactions(const MatrixView& rows, Span<PlayerPair> pairs, float* out,
                                      const Request& request) const {
  state_->pair_interactions(rows, pairs, out, request);
}

std::vector<PlayerPair> TreeExplainer::interacting_pairs(const RunOptions& options) const {
  const std::vector<int32_t>& players = state_->game.player_of_slot;
  std::vector<PlayerPair> pairs;
  for (const auto [a, b] : state_->all_pairs(options).pairs())
    pairs.push_back({players[std::min(a, b)], players[std::max(a, b)]});
  return pairs;
}

}  // namespace vecshap
