#include "game/quadrature.hpp"

#include <cmath>

namespace vecshap {

Rule gauss_legendre(size_t n) {
  using Real = long double;
  const Real pi = std::acos(Real{-1});
  Rule rule{std::vector<double>(n), std::vector<double>(n)};
  for (size_t i = 0; i < (n + 1) / 2; ++i) {
    // Newton's method on the Legendre polynomial; eigenvalue methods lose digits for large n.
    Real x = std::cos(pi * (i + 0.75) / (n + 0.5)), slope = 1;
    for (int iteration = 0; iteration < 6; ++iteration) {
      Real value = 1, previous = 0;
      for (size_t k = 1; k <= n; ++k) {
        const Real next = ((2 * k - 1) * x * value - (k - 1) * previous) / k;
        previous = value;
        value = next;
      }
      slope = n * (previous - x * value) / ((1 - x) * (1 + x));
      x -= value / slope;
    }
    rule.points[i] = static_cast<double>((1 - x) / 2);
    rule.points[n - 1 - i] = static_cast<double>((1 + x) / 2);
    rule.weights[i] = rule.weights[n - 1 - i] =
        static_cast<double>(1 / ((1 - x) * (1 + x) * slope * slope));
  }
  return rule;
}

size_t points_for(size_t n_players) {
  // From 77 players on, fewer points than the exact rule needs reach rounding error.
  // docs/algorithms.md gives the bound.
  if (n_players < 77) return (n_players + 1) / 2;
  return static_cast<size_t>(std::ceil(4.3 * std::sqrt(n_players)));
}

}  // namespace vecshap
