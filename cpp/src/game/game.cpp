#include "game/game.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "runtime/message.hpp"
#include "vecshap/errors.hpp"

namespace vecshap {
namespace {

/// Each probability of a softmax depends on every raw output. Any other output needs only its own.
bool needs_all_outputs(const Ensemble& source, const GameSetup& setup) {
  return setup.chosen_outputs.empty() ||
         (source.traits().link == Link::softmax && setup.output != Output::raw);
}

Transform transform_of(const Ensemble& source, const GameSetup& setup) {
  const Span<int32_t> chosen = setup.chosen_outputs;
  const EnsembleTraits& traits = source.traits();
  if (!needs_all_outputs(source, setup))
    return {setup.output, traits.link, traits.link_scale, chosen.size};
  if (!chosen.empty()) {
    if (setup.output == Output::loss)
      throw InvalidInput("the loss of a softmax is one output, so none can be chosen");
    check_outputs(source.model(), chosen);
  }
  return {setup.output, traits.link, traits.link_scale, source.n_outputs(),
          std::vector<int32_t>(chosen.data, chosen.data + chosen.size)};
}

}  // namespace

Game::Game(const Ensemble& source, const GameSetup& setup, const RunOptions& options)
    : ensemble(needs_all_outputs(source, setup) ? source
                                                : source.with_outputs(setup.chosen_outputs)),
      transform(transform_of(source, setup)),
      background(model()) {
  assign_slots(setup.player_of_column);
  if (!setup.background) {
    if (!transform.is_identity())
      throw InvalidInput("an output behind a link can only be explained against a background");
    if (!model().has_covers)
      throw InvalidModel(
          "the model stores no covers, which path-dependent values need: give background data, or "
          "for an XGBoost dump, make it with with_stats=True");
    return;
  }
  const MatrixView& rows = setup.background->rows;
  background_weights = checked_weights(model(), *setup.background);
  has_equal_weights = *std::min_element(background_weights.begin(), background_weights.end()) == 1;
  const long double total =
      std::accumulate(background_weights.begin(), background_weights.end(), 0.0L);
  for (double& weight : background_weights) weight = static_cast<double>(weight / total);
  background_raw.resize(rows.n_rows * ensemble.n_outputs());
  ensemble.predict(rows, background_raw.data(), options);
  run_alone(options, [&](Worker& worker) { background.load(rows, 0, rows.n_rows, worker); });
}

void Game::assign_slots(Span<int32_t> given) {
  const size_t n_columns = model().traits.n_columns;
  if (!given.empty() && given.size != n_columns)
    throw InvalidInput(message("player_of_column has ", given.size, " entries, but the model has ",
                               n_columns, " columns"));
  const auto player_of = [&](size_t column) {
    return given.empty() ? static_cast<int32_t>(column) : given[column];
  };
  for (size_t column = 0; column < n_columns; ++column) {
    if (player_of(column) < 0 || player_of(column) >= kMaxColumns)
      throw InvalidInput(message("column ", column, " is credited to player ", player_of(column),
                                 ", but players run from 0 to ", kMaxColumns - 1));
    n_players = std::max<size_t>(n_players, player_of(column) + 1);
  }
  std::vector<bool> is_used(n_players);
  for (const auto* channels : {&model().numeric_channels, &model().categorical_channels})
    for (const Channel& channel : *channels) is_used[player_of(channel.column)] = true;
  for (size_t player = 0; player < n_players; ++player) {
    slot_of_player.push_back(is_used[player] ? static_cast<int32_t>(player_of_slot.size()) : -1);
    if (is_used[player]) player_of_slot.push_back(static_cast<int32_t>(player));
  }
  for (size_t column = 0; column < n_columns; ++column)
    slot_of_column.push_back(slot_of_player[player_of(column)]);
}

void Game::check(const MatrixView& rows, const Request& request) const {
  check_rows(model(), rows);
  if (transform.needs_targets() && !request.targets && rows.n_rows)
    throw InvalidInput("explaining the loss needs each row's target");
}

const Game::CoverMeans& Game::cover_means() const {
  return cover_means_.get({}, [&](Worker&) { return weigh_by_cover(); });
}

Game::CoverMeans Game::weigh_by_cover() const {
  const Model& trees = model();
  CoverMeans means{trees.base_value, std::vector<double>(trees.base_value.size())};
  std::vector<double> reach;
  for (const Tree& tree : trees.trees) {
    std::vector<double> tree_mean(trees.traits.leaf_width);
    reach.resize(tree.n_branches);
    const auto arrive = [&](int32_t node, double share) {
      if (node >= 0) return void(reach[node - tree.root] = share);
      for (size_t k = 0; k < tree_mean.size(); ++k) {
        const double term = share * trees.leaf(~node)[k];
        tree_mean[k] += term;
        means.leaf_magnitudes[tree.output + k] += std::abs(term);
      }
    };
    arrive(tree.root, 1);
    for (int32_t i = 0; i < tree.n_branches; ++i) {
      const Branch& branch = trees.branches[tree.root + i];
      for (int side : {0, 1}) arrive(branch.child[side], reach[i] * cover_share(branch, side));
    }
    for (size_t k = 0; k < tree_mean.size(); ++k) means.output[tree.output + k] += tree_mean[k];
  }
  return means;
}

std::vector<double> Game::expected_value(const double* targets) const {
  if (transform.needs_targets()) {
    if (!targets) throw InvalidInput("the expected loss depends on the row's target");
    return background_mean(targets);
  }
  if (!has_background()) return cover_means().output;
  return expected_.get({}, [&](Worker&) { return background_mean(nullptr); });
}

std::vector<double> Game::background_mean(const double* targets) const {
  std::vector<double> outputs(transform.n_outputs());
  std::vector<long double> mean(outputs.size());
  for (size_t row = 0; row < background_weights.size(); ++row) {
    transform.apply(&background_raw[row * transform.n_inputs()], targets, outputs.data());
    for (size_t k = 0; k < mean.size(); ++k) mean[k] += background_weights[row] * outputs[k];
  }
  return {mean.begin(), mean.end()};
}

Positions::Positions(const Request& request, size_t n_players)
    : of_player(request.position_of_player),
      size(of_player.empty() ? std::max(n_players, request.n_positions) : request.n_positions) {
  if (of_player.empty()) return;
  if (of_player.size < n_players)
    throw InvalidInput(message("position_of_player has ", of_player.size,
                               " entries, but there are ", n_players, " players"));
  std::vector<bool> is_taken(size);
  for (size_t player = 0; player < n_players; ++player) {
    const int32_t position = of_player[player];
    if (position < 0 || size_t(position) >= size || is_taken[position])
      throw InvalidInput(message("player ", player, " has position ", position,
                                 ", which is taken or not among the ", size));
    is_taken[position] = true;
  }
}

}  // namespace vecshap
