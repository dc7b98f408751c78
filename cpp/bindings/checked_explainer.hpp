// An explainer, with what it takes to check that its values add up to the model's output.
#pragma once

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <sstream>
#include <vector>

#include "vecshap/vecshap.hpp"

namespace vecshap::bindings {

struct NotAdditive : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct SumCheck {
  const double* expected;  ///< [output], or null where it depends on the targets.
  std::size_t first_row;   ///< The first row's number in the caller's table.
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

  /// Writes `out`, [row][cell][output], and checks the first rows if there is a `check`.
  template <typename Real>
  void explain(bool interactions, const MatrixView& rows, Real* out, std::size_t n_cells,
               Request request, const std::optional<SumCheck>& check) const {
    constexpr std::size_t kRowsChecked = 32;
    MatrixView checked = rows;
    checked.n_rows = std::min(rows.n_rows, kRowsChecked);
    std::vector<double> raw(check ? checked.n_rows * ensemble_.n_outputs() : 0);
    if (check) request.meanwhile = [&] { ensemble_.predict(checked, raw.data(), {1, nullptr}); };
    interactions ? this->interactions(rows, out, request) : this->values(rows, out, request);
    if (check) check_sums(raw, out, n_cells, request.targets, *check);
  }

 private:
  template <typename Real>
  void check_sums(const std::vector<double>& raw, const Real* values, std::size_t n_cells,
                  const double* targets, SumCheck check) const {
    const std::size_t n_raw = ensemble_.n_outputs(), width = transform_.n_outputs();
    const std::size_t n_rows = raw.size() / n_raw;
    std::vector<double> outputs(n_rows * width), misses(outputs.size());
    std::map<std::vector<double>, std::vector<double>> losses;
    double scale = 0, rounding = 0;
    for (std::size_t row = 0; row < n_rows; ++row) {
      const double* own_targets = targets ? targets + row * n_raw : nullptr;
      const double* base = check.expected ? check.expected : expected_loss(own_targets, losses);
      double *output = &outputs[row * width], *miss = &misses[row * width];
      transform_.apply(&raw[row * n_raw], own_targets, output);
      rounding = std::max(rounding, rounding_at<Real>(&raw[row * n_raw], own_targets));
      for (std::size_t k = 0; k < width; ++k) {
        miss[k] = base[k] - output[k];
        scale = std::max({scale, std::abs(base[k]), std::abs(output[k])});
      }
      for (std::size_t cell = 0; cell < n_cells; ++cell)
        for (std::size_t k = 0; k < width; ++k) miss[k] += *values++;
    }
    // The last terms allow for underflow.
    const double tolerance =
        rounding + (sizeof(Real) == 4 ? 1e-3 * scale + 1e-36 : 1e-9 * scale + 1e-300);
    for (std::size_t i = 0; i < misses.size(); ++i)
      if (!std::isfinite(misses[i]) || std::abs(misses[i]) > tolerance)
        fail(check.first_row + i / width, outputs[i], misses[i]);
  }

  /// Each takes a pass over the background, and a classifier's rows have few distinct targets.
  const double* expected_loss(const double* targets,
                              std::map<std::vector<double>, std::vector<double>>& known) const {
    std::vector<double>& loss = known[{targets, targets + ensemble_.n_outputs()}];
    if (loss.empty()) loss = this->expected_value(targets);
    return loss.data();
  }

  /// Outputs near zero can be sums of large leaves, whose rounding is no fault. A link can enlarge
  /// it.
  template <typename Real>
  double rounding_at(const double* raw, const double* targets) const {
    double steepest = 1;
    if (!transform_.is_identity() && !transform_.mixes_inputs()) {
      std::vector<double> slopes(transform_.n_inputs());
      transform_.mean_slopes(raw, raw, targets, slopes.data());
      for (const double slope : slopes) steepest = std::max(steepest, std::abs(slope));
    }
    return ensemble_.output_bound() * ((sizeof(Real) == 4 ? 1e-6 : 0) + 1e-13 * steepest);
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
