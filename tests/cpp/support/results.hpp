// Calls that return their output. It starts as NaN, so that a cell left unwritten shows.
#pragma once

#include <cmath>
#include <vector>

#include "vecshap/vecshap.hpp"

using Numbers = std::vector<double>;

constexpr double kFloatTolerance = 1e-6;  // Of the output's bound.

inline Numbers predictions_of(const vecshap::Ensemble& ensemble, const vecshap::MatrixView& rows) {
  Numbers out(rows.n_rows * ensemble.n_outputs(), NAN);
  ensemble.predict(rows, out.data());
  return out;
}

template <typename Explainer>
Numbers values_of(const Explainer& explainer, const vecshap::MatrixView& rows,
                  const vecshap::Request& request = {}) {
  Numbers out(rows.n_rows * explainer.n_players() * explainer.n_outputs(), NAN);
  explainer.values(rows, out.data(), request);
  return out;
}

template <typename Explainer>
Numbers interactions_of(const Explainer& explainer, const vecshap::MatrixView& rows,
                        const vecshap::Request& request = {}) {
  const std::size_t n = explainer.n_players();
  Numbers out(rows.n_rows * n * n * explainer.n_outputs(), NAN);
  explainer.interactions(rows, out.data(), request);
  return out;
}

/// Between `expected` and as many numbers from `found`. NaN if any is.
template <typename Real>
double largest_error(const Real* found, const Numbers& expected) {
  double largest = 0;
  for (const double number : expected) {
    const double error = std::abs(*found++ - number);
    if (std::isnan(error) || error > largest) largest = error;
  }
  return largest;
}

inline vecshap::GameSetup against(const vecshap::MatrixView& background,
                                  vecshap::Output output = vecshap::Output::raw) {
  return {{}, vecshap::Background{background}, output};
}
