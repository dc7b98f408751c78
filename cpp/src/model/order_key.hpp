// Floats as integers in the same order, which is how `Condition` compares them.
#pragma once

#include <cstring>
#include <limits>
#include <type_traits>

#include "runtime/integers.hpp"

namespace vecshap {

template <typename Real>
using KeyOf = std::conditional_t<sizeof(Real) == 4, int32_t, int64_t>;

template <typename Key>
constexpr Key kMissingKey = std::numeric_limits<Key>::min();

/// Neighbouring floats get neighbouring keys, and both zeros get 0.
template <typename Real>
KeyOf<Real> order_key(Real x) {
  KeyOf<Real> bits;
  std::memcpy(&bits, &x, sizeof bits);
  const KeyOf<Real> magnitude = bits & std::numeric_limits<KeyOf<Real>>::max();
  return bits < 0 ? -magnitude : magnitude;
}

template <typename Real>
Real from_order_key(int64_t key) {
  const auto magnitude = static_cast<KeyOf<Real>>(key < 0 ? -key : key);
  Real x;
  std::memcpy(&x, &magnitude, sizeof x);
  return key < 0 ? -x : x;
}

/// The greatest key whose number is at most (or, if `strict`, below) `threshold`.
template <typename Real>
int64_t last_key_left_of(double threshold, bool strict) {
  const auto nearest = static_cast<Real>(threshold);
  return order_key(nearest) - (strict ? nearest >= threshold : nearest > threshold);
}

}  // namespace vecshap
