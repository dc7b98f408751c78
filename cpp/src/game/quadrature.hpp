#pragma once

#include <vector>

#include "runtime/integers.hpp"

namespace vecshap {

/// Points in (0, 1) and their weights.
struct Rule {
  std::vector<double> points, weights;
};

/// Exact for polynomials of degree below 2 * n_points.
Rule gauss_legendre(size_t n_points);

/// The number of points that integrate a path of this many players to rounding error, for any row.
size_t points_for(size_t n_players);

}  // namespace vecshap
