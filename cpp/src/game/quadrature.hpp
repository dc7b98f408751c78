#pragma once

#include <cstddef>
#include <vector>

namespace vecshap {

/// Points in (0, 1) and their weights.
struct Rule {
  std::vector<double> points, weights;
};

/// Exact for polynomials of degree below 2 * n_points.
Rule gauss_legendre(std::size_t n_points);

/// The number of points that integrate a path of this many players to rounding error, for any row.
std::size_t points_for(std::size_t n_players);

}  // namespace vecshap
