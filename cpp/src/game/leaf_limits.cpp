#include "game/leaf_limits.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace vecshap {

std::vector<double> leaf_limits(const Model& model, const std::vector<double>& typical) {
  constexpr double kMaxRatio = 1024, kInfinity = std::numeric_limits<double>::infinity();
  const size_t width = model.traits.leaf_width;
  // Where the typical leaves are zero, a row with any value at all reaches the least other one.
  std::vector<double> least(typical.size(), kInfinity), greatest(typical.size()), limits;
  const double* leaf = model.leaf_values.data();
  for (const Tree& tree : model.trees) {
    for (int32_t i = 0; i <= tree.n_branches; ++i) {
      for (size_t k = tree.output; k < tree.output + width; ++k) {
        const double magnitude = std::abs(*leaf++);
        least[k] = std::min(least[k], magnitude > 0 ? magnitude : kInfinity);
        greatest[k] = std::max(greatest[k], magnitude);
      }
    }
  }
  for (size_t k = 0; k < typical.size(); ++k) {
    const double limit = kMaxRatio * std::max(typical[k], least[k]);
    limits.push_back(greatest[k] > limit ? limit : kInfinity);
  }
  return limits;
}

}  // namespace vecshap
