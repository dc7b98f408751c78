#pragma once

#include <cstdint>
#include <vector>

#include "kernels/table.hpp"

namespace vecshap {

/// Finds conditions that a list already holds, or most of them: a miss only costs routing one
/// twice.
class ConditionFinder {
 public:
  /// The index of `condition` in `list`, to which it is added if need be.
  std::int32_t index_in(std::vector<Condition>& list, const Condition& condition) {
    const std::uint64_t mixed =
        (std::uint64_t(condition.limit) * 0x9e3779b97f4a7c15 + std::uint64_t(condition.channel)) *
        0xd1342543de82ef95;
    std::uint32_t& index = recent_[mixed >> (64 - kBits)];
    if (index >= list.size() || !is_same(list[index], condition)) {
      index = static_cast<std::uint32_t>(list.size());
      list.push_back(condition);
    }
    return static_cast<std::int32_t>(index);
  }

 private:
  static bool is_same(const Condition& a, const Condition& b) {
    return a.limit == b.limit && a.channel == b.channel && a.missing_right == b.missing_right &&
           a.categorical == b.categorical;
  }

  static constexpr int kBits = 13;
  std::uint32_t recent_[1 << kBits] = {};
};

}  // namespace vecshap
