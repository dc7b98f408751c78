#include "vecshap/link.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>
#include <vector>

#include "game/quadrature.hpp"
#include "runtime/message.hpp"
#include "vecshap/errors.hpp"

namespace vecshap {
namespace {

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }
double softplus(double x) { return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))); }

/// Replaces `x` by its softmax, and returns the log of the sum of its exponentials.
double softmax_in_place(double* x, size_t n) {
  const double greatest = *std::max_element(x, x + n);
  double total = 0;
  for (size_t k = 0; k < n; ++k) total += x[k] = std::exp(x[k] - greatest);
  for (size_t k = 0; k < n; ++k) x[k] /= total;
  return greatest + std::log(total);
}

/// Throws unless `link` defines `output`. Returns `identity` wherever the output is the raw one.
Link link_for(Output output, Link link) {
  if (output == Output::raw) return Link::identity;
  if (output == Output::loss) {
    if (link == Link::least_squares || link == Link::logistic || link == Link::softmax) return link;
    throw InvalidInput(
        "the loss is defined for logistic, softmax and squared-error models, and this is none");
  }
  if (link == Link::unknown || int(link) >= kLinkCount)
    throw InvalidInput("this model's link is not known, so only its raw output can be explained");
  return link == Link::least_squares || link == Link::probabilities ? Link::identity : link;
}

}  // namespace

Transform::Transform(Output output, Link link, double scale, size_t n_inputs,
                     std::vector<int32_t> classes)
    : link_(link_for(output, link)),
      is_loss_(output == Output::loss),
      scale_(is_identity() ? 1 : scale),
      n_inputs_(n_inputs),
      classes_(std::move(classes)) {
  if (!mixes_inputs() || !classes_.empty()) return;
  classes_.resize(n_inputs);
  std::iota(classes_.begin(), classes_.end(), 0);
}

double Transform::value(double x, double target) const {
  switch (link_) {
    case Link::logistic:
      return is_loss_ ? target * softplus(-x) + (1 - target) * softplus(x) : sigmoid(x);
    case Link::exp:
      return std::exp(x);
    case Link::expm1:
      return std::expm1(x);
    case Link::signed_square:
      return x * std::abs(x);
    case Link::softplus:
      return softplus(x);
    case Link::least_squares:
      return (x - target) * (x - target);
    default:
      return x;
  }
}

double Transform::derivative(double x, double target) const {
  switch (link_) {
    case Link::logistic:
      return is_loss_ ? (1 - target) * sigmoid(x) - target * sigmoid(-x) : sigmoid(x) * sigmoid(-x);
    case Link::exp:
    case Link::expm1:
      return std::exp(x);
    case Link::softplus:
      return sigmoid(x);
    default:
      return 1;
  }
}

double Transform::mean_slope(double from, double to, double target) const {
  if (link_ == Link::least_squares) return (from - target) + (to - target);
  if (link_ == Link::signed_square) {
    const double span = std::abs(from) + std::abs(to);
    return from * to >= 0 ? span : (from * from + to * to) / span;
  }
  if (std::abs(to - from) > 0.1) return (value(to, target) - value(from, target)) / (to - from);
  // Over a short step the difference quotient loses digits. Four-point quadrature loses none.
  static const Rule rule = gauss_legendre(4);
  double mean = 0;
  for (size_t q = 0; q < rule.points.size(); ++q)
    mean += rule.weights[q] * derivative(from + rule.points[q] * (to - from), target);
  return mean;
}

void Transform::apply(const double* raw, const double* targets, double* out) const {
  if (!mixes_inputs()) {
    for (size_t k = 0; k < n_inputs_; ++k)
      out[k] = value(scale_ * raw[k], targets ? targets[k] : 0);
    return;
  }
  thread_local std::vector<double> shares;
  shares.resize(n_inputs_);
  for (size_t k = 0; k < n_inputs_; ++k) shares[k] = scale_ * raw[k];
  const double log_total = softmax_in_place(shares.data(), n_inputs_);
  if (!is_loss_) {
    for (const int32_t c : classes_) *out++ = shares[c];
    return;
  }
  *out = 0;
  for (size_t k = 0; k < n_inputs_; ++k) *out += targets[k] * (log_total - scale_ * raw[k]);
}

void Transform::mean_slopes(const double* from, const double* to, const double* targets,
                            double* out) const {
  if (mixes_inputs()) return mean_softmax_slopes(from, to, targets, out);
  for (size_t k = 0; k < n_inputs_; ++k)
    out[k] = scale_ * mean_slope(scale_ * from[k], scale_ * to[k], targets ? targets[k] : 0);
}

void Transform::mean_softmax_slopes(const double* from, const double* to, const double* targets,
                                    double* out) const {
  // Where the classes' steps span at most 4, softmax has no pole within pi / 4 of the segment,
  // and 15 points integrate it to rounding.
  constexpr double kPanelSpan = 4, kMaxSpan = 1e4;
  static const Rule rule = gauss_legendre(15);
  const size_t n = n_inputs_;
  std::vector<double> steps(n), shares(n);
  for (size_t k = 0; k < n; ++k) steps[k] = scale_ * (to[k] - from[k]);
  const auto [least, greatest] = std::minmax_element(steps.begin(), steps.end());
  const double span = *greatest - *least;
  if (span > kMaxSpan)
    throw TooLarge(message("two rows' class margins differ by ", span,
                           ", and the limit behind a softmax is ", kMaxSpan));
  const int n_panels = 1 + static_cast<int>(span / kPanelSpan);
  const double target_total = needs_targets() ? std::accumulate(targets, targets + n, 0.0) : 0;

  std::fill_n(out, n_outputs() * n, 0.0);
  for (int panel = 0; panel < n_panels; ++panel) {
    for (size_t q = 0; q < rule.points.size(); ++q) {
      const double t = (panel + rule.points[q]) / n_panels;
      const double weight = scale_ * rule.weights[q] / n_panels;
      for (size_t k = 0; k < n; ++k) shares[k] = scale_ * from[k] + t * steps[k];
      softmax_in_place(shares.data(), n);
      if (is_loss_) {
        for (size_t k = 0; k < n; ++k) out[k] += weight * (target_total * shares[k] - targets[k]);
        continue;
      }
      for (size_t i = 0; i < classes_.size(); ++i) {
        const double share = weight * shares[classes_[i]];
        for (size_t k = 0; k < n; ++k) out[i * n + k] -= share * shares[k];
        out[i * n + classes_[i]] += share;
      }
    }
  }
}

}  // namespace vecshap
