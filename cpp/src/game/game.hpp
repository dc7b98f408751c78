// A `GameSetup`, checked and copied: what `TreeExplainer` and `TreeEnumerator` both start from.
#pragma once

#include <vector>

#include "model/model.hpp"
#include "model/row_block.hpp"
#include "runtime/lazy.hpp"
#include "vecshap/request.hpp"

namespace vecshap {

struct Game {
  Game(const Ensemble& ensemble, const GameSetup& setup, const RunOptions& options);

  const Model& model() const { return ensemble.model(); }
  bool has_background() const { return !background_weights.empty(); }
  int32_t slot_of(const Condition& condition) const {
    return slot_of_column[model().channel(condition).column];
  }
  /// Throws `InvalidInput` unless the rows and the request suit this game.
  void check(const MatrixView& rows, const Request& request) const;
  std::vector<double> expected_value(const double* targets) const;

  /// [raw output]: the means by cover of the output, and of the sum of the leaves' magnitudes.
  struct CoverMeans {
    std::vector<double> output, leaf_magnitudes;
  };
  const CoverMeans& cover_means() const;

  Ensemble ensemble;
  Transform transform;

  size_t n_players = 0;
  /// Slots number the players that some split reads. The other players' values are all zero.
  std::vector<int32_t> player_of_slot;
  std::vector<int32_t> slot_of_player;  ///< -1 if it has none.
  std::vector<int32_t> slot_of_column;

  RowBlock background;
  std::vector<double> background_weights;  ///< They sum to 1.
  bool has_equal_weights = false;
  std::vector<double> background_raw;  ///< [row][raw output]

 private:
  void assign_slots(Span<int32_t> player_of_column);
  CoverMeans weigh_by_cover() const;
  std::vector<double> background_mean(const double* targets) const;

  Lazy<CoverMeans> cover_means_;
  Lazy<std::vector<double>> expected_;  ///< Of the background, unless it depends on the targets.
};

/// Where a request puts each player in the result. Throws `InvalidInput` for a bad layout.
struct Positions {
  Positions(const Request& request, size_t n_players);
  size_t operator[](size_t player) const { return of_player.empty() ? player : of_player[player]; }

  Span<int32_t> of_player;
  size_t size;
};

}  // namespace vecshap
