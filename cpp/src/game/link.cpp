#include "vecshap/link.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "game/quadrature.hpp"
#include "runtime/message.hpp"
#include "vecshap/errors.hpp"

namespace vecshap {
namespace {

using std::size_t;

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

}  // namespace

Transform::Kind Transform::kind_of(Output output, Link link) {
  if (output == Output::raw) return Kind::identity;
  if (output == Output::loss) {
    if (link == Link::least_squares) return Kind::squared_loss;
    if (link == Link::logistic) return Kind::logistic_loss;
    if (link == Link::softmax) return Kind::softmax_loss;
    throw InvalidInput(
        "the loss is defined for logistic, softmax and squared-error models, and this is none");
  }
  switch (link) {
    case Link::identity:
    case Link::least_squares:
    case Link::probabilities:
      return Kind::identity;
    case Link::logistic:
      return Kind::logistic;
    case Link::softmax:
      return Kind::softmax;
    case Link::exp:
      return Kind::exp;
    case Link::expm1:
      return Kind::expm1;
    case Link::signed_square:
      return Kind::signed_square;
    case Link::softplus:
      return Kind::softplus;
    case Link::unknown:
      break;
  }
  throw InvalidInput("this model's link is not known, so only its raw output can be explained");
}

Transform::Transform(Output output, Link link, double scale, size_t n_inputs)
    : kind_(kind_of(output, link)), scale_(is_identity() ? 1 : scale), n_inputs_(n_inputs) {}

bool Transform::needs_targets() const {
  return kind_ == Kind::squared_loss || kind_ == Kind::logistic_loss || kind_ == Kind::softmax_loss;
}

bool Transform::mixes_inputs() const {
  return kind_ == Kind::softmax || kind_ == Kind::softmax_loss;
}

double Transform::value(double x, double target) const {
  switch (kind_) {
    case Kind::logistic:
      return sigmoid(x);
    case Kind::exp:
      return std::exp(x);
    case Kind::expm1:
      return std::expm1(x);
    case Kind::signed_square:
      return x * std::abs(x);
    case Kind::softplus:
      return softplus(x);
    case Kind::squared_loss:
      return (x - target) * (x - target);
    case Kind::logistic_loss:
      return target * softplus(-x) + (1 - target) * softplus(x);
    default:
      return x;
  }
}

double Transform::derivative(double x, double target) const {
  switch (kind_) {
    case Kind::logistic:
      return sigmoid(x) * sigmoid(-x);
    case Kind::exp:
    case Kind::expm1:
      return std::exp(x);
    case Kind::softplus:
      return sigmoid(x);
    case Kind::logistic_loss:
      return (1 - target) * sigmoid(x) - target * sigmoid(-x);
    default:
      return 1;
  }
}

double Transform::mean_slope(double from, double to, double target) const {
  if (kind_ == Kind::squared_loss) return (from - target) + (to - target);
  if (kind_ == Kind::signed_square) {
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
  if (kind_ == Kind::softmax) {
    std::copy(shares.begin(), shares.end(), out);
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
      for (size_t c = 0; c < n; ++c) {
        if (kind_ == Kind::softmax_loss) {
          out[c] += weight * (target_total * shares[c] - targets[c]);
          continue;
        }
        for (size_t k = 0; k < n; ++k) out[c * n + k] -= weight * shares[c] * shares[k];
        out[c * n + c] += weight * shares[c];
      }
    }
  }
}

}  // namespace vecshap
