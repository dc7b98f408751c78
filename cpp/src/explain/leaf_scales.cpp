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
  const double* leaves = model.leaf_values.data();
  for (const Tree& tree : model.trees) {
    const size_t size = (tree.n_branches + 1) * width;
    for (size_t k = 0; k < width; ++k) {
      const size_t output = tree.output + k;
      double least = found.least[output], greatest = 0;
      for (size_t i = k; i < size; i += width) {
        const double magnitude = std::abs(leaves[i]);
        least = std::min(least, magnitude > 0 ? magnitude : kInfinity);
        greatest = std::max(greatest, magnitude <= limits[output] ? magnitude : 0);
      }
      found.least[output] = least;
      found.greatest[output] = std::max(found.greatest[output], greatest);
      found.bound[output] += greatest;
    }
    leaves += size;
    worker.spend(5.0 * tree.n_branches * width);
  }
  return found;
}

}  // namespace

LeafScales measure_leaves(const Game& game, Worker& worker) {
  const std::vector<double> typical =
      game.has_background() ? mean_leaf_magnitudes(game.background, game.background_weights, worker)
                            : game.cover_means().leaf_magnitudes;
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
