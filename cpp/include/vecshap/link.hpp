#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "vecshap/export.h"

/// How a model's response follows from its raw output, as LINK(name, name in C, number). The
/// numbers are part of the saved format, so a new link goes last.
#define VECSHAP_FOR_EACH_LINK(LINK)                                                             \
  LINK(unknown, UNKNOWN, 0) /* Only the raw output can be explained. */                         \
  LINK(identity, IDENTITY, 1)                                                                   \
  LINK(least_squares, LEAST_SQUARES, 2) /* As `identity`, and the loss is the squared error. */ \
  LINK(probabilities, PROBABILITIES, 3) /* The raw outputs are class probabilities already. */  \
  LINK(logistic, LOGISTIC, 4)           /* A sigmoid of each output. */                         \
  LINK(softmax, SOFTMAX, 5)                                                                     \
  LINK(exp, EXP, 6)                                                                             \
  LINK(signed_square, SIGNED_SQUARE, 7)                                                         \
  LINK(softplus, SOFTPLUS, 8)                                                                   \
  LINK(expm1, EXPM1, 9)

namespace vecshap {

#define VECSHAP_ENUMERATOR(name, c_name, number) name = number,
enum class Link : std::uint8_t { VECSHAP_FOR_EACH_LINK(VECSHAP_ENUMERATOR) };
#undef VECSHAP_ENUMERATOR

#define VECSHAP_NAME(name, c_name, number) #name,
/// By number.
inline constexpr const char* kLinkNames[] = {VECSHAP_FOR_EACH_LINK(VECSHAP_NAME)};
#undef VECSHAP_NAME
inline constexpr int kLinkCount = sizeof kLinkNames / sizeof *kLinkNames;

/// Which quantity to explain.
enum class Output { raw, response, loss };

/// The function from a model's raw outputs to the quantity explained.
class VECSHAP_API Transform {
 public:
  /// Throws `InvalidInput` if `link` does not define `output`. A softmax gives the probabilities
  /// of `classes`, or if that is empty, of all.
  Transform(Output output, Link link, double scale, std::size_t n_inputs,
            std::vector<std::int32_t> classes = {});

  bool is_identity() const { return link_ == Link::identity; }
  /// A loss needs `n_inputs()` targets per row: one-hot for softmax.
  bool needs_targets() const { return is_loss_; }
  /// Whether an output depends on every input, not only on the one of its own index.
  bool mixes_inputs() const { return link_ == Link::softmax; }
  std::size_t n_inputs() const { return n_inputs_; }
  std::size_t n_outputs() const {
    return !mixes_inputs() ? n_inputs_ : is_loss_ ? 1 : classes_.size();
  }

  void apply(const double* raw, const double* targets, double* out) const;

  /// The derivative averaged along the segment between two raw outputs: [output][input] where
  /// inputs mix, else [input].
  void mean_slopes(const double* from, const double* to, const double* targets, double* out) const;

 private:
  double value(double x, double target) const;
  double derivative(double x, double target) const;
  double mean_slope(double from, double to, double target) const;
  void mean_softmax_slopes(const double* from, const double* to, const double* targets,
                           double* out) const;

  Link link_;
  bool is_loss_;
  double scale_;
  std::size_t n_inputs_;
  std::vector<std::int32_t> classes_;
};

}  // namespace vecshap
