#include "explain/additivity.hpp"

#include <cmath>
#include <map>

#include "runtime/message.hpp"
#include "vecshap/errors.hpp"

namespace vecshap {

/// An output near zero can be a sum of large leaves, whose rounding errors a link can enlarge.
static double rounding_at(const Game& game, const double* raw, const double* targets,
                          bool is_float) {
  const Transform& transform = game.transform;
  double steepest = 1;
  if (!transform.is_identity() && !transform.mixes_inputs()) {
    std::vector<double> slopes(transform.n_inputs());
    transform.mean_slopes(raw, raw, targets, slopes.data());
    for (const double slope : slopes) steepest = std::max(steepest, std::abs(slope));
  }
  return game.model().output_bound * ((is_float ? 1e-6 : 0) + 1e-13 * steepest);
}

template <typename Real>
void check_additivity(const Game& game, const Request& request, const std::vector<double>& raw,
                      const Real* values, size_t n_cells) {
  constexpr bool is_float = std::is_same_v<Real, float>;
  const Transform& transform = game.transform;
  const size_t n_raw = transform.n_inputs(), width = transform.n_outputs();
  const size_t n_rows = raw.size() / n_raw, n_targets = transform.needs_targets() ? n_raw : 0;
  // An expected loss takes a pass over the background, and a classifier has few distinct targets.
  std::map<std::vector<double>, std::vector<double>> expected_by_targets;
  const auto expected_for = [&](const double* targets) -> const double* {
    if (request.additivity->expected) return request.additivity->expected;
    std::vector<double>& known = expected_by_targets[{targets, targets + n_targets}];
    if (known.empty()) known = game.expected_value(targets);
    return known.data();
  };
  std::vector<double> outputs(n_rows * width), errors(outputs.size());
  double scale = 0, rounding = 0;
  for (size_t row = 0; row < n_rows; ++row) {
    const double* targets = n_targets ? request.targets + row * n_targets : nullptr;
    const double* expected = expected_for(targets);
    double *output = &outputs[row * width], *error = &errors[row * width];
    transform.apply(&raw[row * n_raw], targets, output);
    rounding = std::max(rounding, rounding_at(game, &raw[row * n_raw], targets, is_float));
    for (size_t k = 0; k < width; ++k) {
      error[k] = expected[k] - output[k];
      scale = std::max({scale, std::abs(expected[k]), std::abs(output[k])});
    }
    for (size_t cell = 0; cell < n_cells; ++cell)
      for (size_t k = 0; k < width; ++k) error[k] += *values++;
  }
  // The constant terms allow for underflow.
  const double tolerance = rounding + (is_float ? 1e-3 * scale + 1e-36 : 1e-9 * scale + 1e-300);
  for (size_t i = 0; i < errors.size(); ++i)
    if (!std::isfinite(errors[i]) || std::abs(errors[i]) > tolerance)
      throw NotAdditive(message("the values of row ", request.additivity->first_row + i / width,
                                " miss the model's output, ", outputs[i], ", by ",
                                std::abs(errors[i]),
                                ". Unless the output overflows, this is a bug in vecshap."));
}

template void check_additivity(const Game&, const Request&, const std::vector<double>&,
                               const float*, size_t);
template void check_additivity(const Game&, const Request&, const std::vector<double>&,
                               const double*, size_t);

}  // namespace vecshap
