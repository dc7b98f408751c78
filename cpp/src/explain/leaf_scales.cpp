#include "explain/leaf_scales.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "cpu/prediction.hpp"

namespace vecshap {
namespace {

constexpr double kMaxRatio = 1024, kInfinity = std::numeric_limits<double>::infinity();

/// For each output, of the magnitudes of its leaves within a limit.
struct Extremes {
  std::vector<double> least, greatest;  ///< The least is of those above zero.
  std::vector<double> bound;            ///< The base value's, plus each tree's greatest.
};

Extremes extremes_within(const Model& model, const std::vector<double>& limits, Worker& worker) {
  const size_t width = model.traits.leaf_width;
  Extremes found{std::vector(limits.size(), kInfinity), std::vector(limits.size(), 0.0), {}};
  for (const double base : model.base_value) found.bound.push_back(std::abs(base));
  const double* leaf = model.leaf_values.data();
  std::vector<double> in_tree;
  for (const Tree& tree : model.trees) {
    in_tree.assign(width, 0);
    double* least = &found.least[tree.output];
    for (int32_t i = 0; i <= tree.n_branches; ++i, leaf += width) {
      for (size_t k = 0; k < width; ++k) {
        const double magnitude = std::abs(leaf[k]);
        least[k] = std::min(least[k], magnitude > 0 ? magnitude : kInfinity);
        in_tree[k] = std::max(in_tree[k], magnitude <= limits[tree.output + k] ? magnitude : 0);
      }
    }
    for (size_t k = 0; k < width; ++k) {
      found.greatest[tree.output + k] = std::max(found.greatest[tree.output + k], in_tree[k]);
      found.bound[tree.output + k] += in_tree[k];
    }
    worker.spend(5.0 * tree.n_branches * width);
  }
  return found;
}

}  // namespace

LeafScales measure_leaves(const Game& game, Worker& worker) {
  const std::vector<double> typical =
      game.has_background() ? mean_leaf_magnitudes(game.background, game.background_weights, worker)
                            : game.cover_weighted_mean(true);
  std::vector<double> limits(typical.size(), kInfinity);
  const Extremes all = extremes_within(game.model(), limits, worker);
  bool has_outsized = false;
  for (size_t k = 0; k < typical.size(); ++k) {
    // Where the typical leaves are zero, a row with any value at all reaches the least other one.
    const double limit = kMaxRatio * std::max(typical[k], all.least[k]);
    if (all.greatest[k] <= limit) continue;
    limits[k] = limit;
    has_outsized = true;
  }
  return {limits, has_outsized ? extremes_within(game.model(), limits, worker).bound : all.bound};
}

}  // namespace vecshap
