#pragma once

#include <algorithm>
#include <vector>

#include "model/nodes.hpp"
#include "vecshap/ensemble.hpp"

namespace vecshap {

inline bool is_same(const Condition& a, const Condition& b) {
  return !((a.limit ^ b.limit) | (a.channel ^ b.channel) | (a.missing_right ^ b.missing_right) |
           (a.categorical ^ b.categorical));
}

/// A multiplicative hash: use its high bits.
inline uint64_t hash_of(const Condition& condition) {
  return (uint64_t(condition.limit) * 0x9e3779b97f4a7c15 + uint64_t(condition.channel)) *
         0xd1342543de82ef95;
}

/// Removes duplicate conditions through a small cache. One that it misses is only routed twice.
class ConditionList {
 public:
  /// The index of `condition`, which is added if need be.
  int32_t index_of(const Condition& condition) {
    uint32_t& recent = recent_[hash_of(condition) >> (64 - kBits)];
    // Branch-free, since the CPU cannot predict whether a condition is new.
    if (size_ == conditions_.size()) conditions_.resize(2 * size_ + 64);
    conditions_[size_] = condition;
    const uint32_t guess = std::min(recent, size_);
    recent = size_ ^ ((size_ ^ guess) & -uint32_t{is_same(conditions_[guess], condition)});
    size_ += recent == size_;
    return static_cast<int32_t>(recent);
  }

  Span<Condition> all() const { return {conditions_.data(), size_}; }
  void clear() { size_ = 0; }

 private:
  static constexpr int kBits = 12;
  std::vector<Condition> conditions_;
  uint32_t size_ = 0, recent_[1 << kBits] = {};
};

}  // namespace vecshap
