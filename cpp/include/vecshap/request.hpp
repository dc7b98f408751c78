#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "vecshap/ensemble.hpp"

namespace vecshap {

/// How a player's marginal contributions are averaged.
enum class Index { shapley, banzhaf };

/// The cooperative game that each row poses.
struct GameSetup {
  /// The player that each column is credited to, from 0. Empty makes each column a player.
  Span<std::int32_t> player_of_column;
  /// With a background, absent players take its rows' values (interventional). Without, splits on
  /// them average their children by cover (path-dependent).
  std::optional<Background> background;
  /// Anything but the raw output needs a background.
  Output output = Output::raw;
  /// The outputs to explain, each once, in the result's order. Empty takes them all. Except behind
  /// a softmax, the explainer's `ensemble()` is then cut down to these, and so are
  /// `Request::targets`.
  Span<std::int32_t> chosen_outputs{};
};

/// The size of a game's leaves, for each raw output. A row's rounding errors are in proportion to
/// `bounds`, and to any *outsized* leaf that one of its coalitions reaches.
struct LeafScales {
  /// A leaf of greater magnitude is outsized. Infinite if none is.
  std::vector<double> limits;
  /// No raw output is larger in magnitude, outsized leaves apart.
  std::vector<double> bounds;
};

/// Checks that the first 32 rows' values, with the expected value, add up to the model's output.
struct AdditivityCheck {
  /// [output]: the expected value that the caller reports. Null takes the explainer's own.
  const double* expected = nullptr;
  std::size_t first_row = 0;  ///< The number by which an error names the call's first row.
};

/// One call's details.
struct Request {
  Index index = Index::shapley;
  /// Where each player stands among the `n_positions` of the result; other positions get zeros.
  /// Empty puts player i at position i.
  Span<std::int32_t> position_of_player;
  std::size_t n_positions = 0;
  /// [row][raw output], for `Output::loss`.
  const double* targets = nullptr;
  RunOptions run;
  /// Other work for the calling thread, such as predicting the rows. If there are rows, it runs
  /// once, while the other threads start on them.
  std::function<void()> meanwhile{};
  /// If set, an explainer's `values` and `interactions` throw `NotAdditive` where the check fails.
  /// Banzhaf values need not add up, and are not checked.
  std::optional<AdditivityCheck> additivity{};
};

}  // namespace vecshap
