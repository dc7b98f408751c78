// An explainer, with what it takes to check that its values add up to the model's output.
#pragma once

#include <algorithm>
#include <cmath>
#include <numeric>
#include <sstream>
#include <vector>

#include "vecshap/vecshap.hpp"

namespace vecshap::bindings {

struct NotAdditive : std::runtime_error {
  using std::runtime_error::runtime_error;
};

template <typename Explainer>
class Checked : public Explainer {
 public:
  Checked(const Ensemble& ensemble, const GameSetup& setup, const RunOptions& options)
      : Explainer(ensemble, setup, options),
        ensemble_(ensemble),
        transform_(setup.output, ensemble.traits().link, ensemble.traits().link_scale,
                   ensemble.n_outputs()) {}

  const Ensemble& ensemble() const { return ensemble_; }

  /// `values` is [row][cell][output], and `expected` is [output], or null where it depends on the
  /// targets. Only the first rows are checked. `first_row` is their number in the caller's table.
  template <typename Real>
  void check_sums(MatrixView rows, const Real* values, std::size_t n_cells, const double* expected,
                  const double* targets, std::size_t first_row) const {
    constexpr std::size_t kRowsChecked = 32;
    rows.n_rows = std::min(rows.n_rows, kRowsChecked);
    const std::size_t n_raw = ensemble_.n_outputs(), width = transform_.n_outputs();
    std::vector<double> raw(rows.n_rows * n_raw), outputs(width), misses(width), expected_loss;
    ensemble_.predict(rows, raw.data(), {1, nullptr});
    for (std::size_t row = 0; row < rows.n_rows; ++row) {
      const double* own_targets = targets ? targets + row * n_raw : nullptr;
      if (!expected) expected_loss = this->expected_value(own_targets);
      const double* base = expected ? expected : expected_loss.data();
      transform_.apply(&raw[row * n_raw], own_targets, outputs.data());
      double scale = 0;
      for (std::size_t k = 0; k < width; ++k) {
        misses[k] = base[k] - outputs[k];
        scale = std::max({scale, std::abs(base[k]), std::abs(outputs[k])});
      }
      for (std::size_t cell = 0; cell < n_cells; ++cell)
        for (std::size_t k = 0; k < width; ++k) misses[k] += *values++;
      for (std::size_t k = 0; k < width; ++k)
        if (!(std::abs(misses[k]) <= tolerance<Real>(scale)) || std::isinf(scale))
          fail(first_row + row, outputs[k], misses[k]);
    }
  }

 private:
  /// Outputs near zero can be sums of large leaves, whose rounding is no fault, and tiny ones
  /// underflow.
  template <typename Real>
  double tolerance(double scale) const {
    if (sizeof(Real) == 4) return 1e-3 * scale + 1e-5 * ensemble_.output_bound() + 1e-36;
    return 1e-9 * scale + 1e-13 * ensemble_.output_bound() + 1e-300;
  }

  [[noreturn]] static void fail(std::size_t row, double output, double miss) {
    std::ostringstream text;
    text << "the values of row " << row << " miss the model's output, " << output << ", by "
         << std::abs(miss) << ". Unless the output overflows, this is a bug in vecshap.";
    throw NotAdditive(text.str());
  }

  Ensemble ensemble_;
  Transform transform_;
};

}  // namespace vecshap::bindings
