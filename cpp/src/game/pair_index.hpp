#pragma once

#include <array>
#include <vector>

#include "runtime/integers.hpp"

namespace vecshap {

using SlotPair = std::array<int32_t, 2>;

/// Numbers pairs of slots, in either order, as they are added.
class PairIndex {
 public:
  void add(int32_t a, int32_t b) {
    Cell& cell = cells_[place_of(key_of(a, b))];
    if (cell.index >= 0) return;
    cell = {key_of(a, b), static_cast<int32_t>(pairs_.size())};
    pairs_.push_back({a, b});
    if (4 * pairs_.size() > cells_.size()) grow();
  }
  /// -1 for a pair that was not added.
  int32_t find(int32_t a, int32_t b) const { return cells_[place_of(key_of(a, b))].index; }
  const std::vector<SlotPair>& pairs() const { return pairs_; }

 private:
  struct Cell {
    uint64_t key = 0;
    int32_t index = -1;
  };

  static uint64_t key_of(uint64_t a, uint64_t b) { return a < b ? a << 32 | b : b << 32 | a; }
  size_t place_of(uint64_t key) const {
    size_t place = key * 0x9e3779b97f4a7c15 >> shift_;
    while (cells_[place].index >= 0 && cells_[place].key != key)
      place = (place + 1) & (cells_.size() - 1);
    return place;
  }
  void grow() {
    std::vector<Cell> old(2 * cells_.size());
    old.swap(cells_);
    --shift_;
    for (const Cell& cell : old)
      if (cell.index >= 0) cells_[place_of(cell.key)] = cell;
  }

  int shift_ = 60;
  std::vector<Cell> cells_ = std::vector<Cell>(16);
  std::vector<SlotPair> pairs_;
};

/// What a job sums for each output: the value of each slot, then the interaction index of each
/// pair that it wants.
struct SlotLayout {
  size_t n_singles;
  const PairIndex* pairs;  ///< Null for values alone.

  size_t size() const { return n_singles + (pairs ? pairs->pairs().size() : 0); }
  int32_t pair_slot(int32_t a, int32_t b) const {
    const int32_t index = pairs->find(a, b);
    return index < 0 ? -1 : static_cast<int32_t>(n_singles) + index;
  }
};

}  // namespace vecshap
