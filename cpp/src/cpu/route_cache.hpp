#pragma once

#include <algorithm>
#include <vector>

#include "cpu/kernels/interface.hpp"
#include "game/condition_list.hpp"
#include "model/row_block.hpp"

namespace vecshap {

/// Caches which rows of a block go left at each condition. Boosters reuse a few thresholds, and
/// copying a bit for each row is far cheaper than comparing a key for each.
class RouteCache {
 public:
  explicit RouteCache(size_t bytes) : max_tiles_(bytes / sizeof(RowBits)) {}

  bool is_useful_for(size_t n_tiles) const { return n_tiles >= 64 && n_tiles <= max_tiles_; }

  /// As `Kernels::route`, for one condition.
  void route(const RowBlock& rows, const Condition& condition, size_t first_tile, size_t n_tiles,
             RowBits* out) {
    if (&rows != rows_ || rows.n_loads() != n_loads_) start(rows);
    size_t bucket = (hash_of(condition) >> (64 - kBits)) + first_tile;
    for (; buckets_[bucket %= buckets_.size()]; ++bucket) {
      const Entry& entry = entries_[buckets_[bucket] - 1];
      if (entry.first_tile == first_tile && entry.n_tiles == n_tiles &&
          is_same(entry.condition, condition))
        return void(std::copy_n(&bits_[entry.start], n_tiles, out));
    }
    kernels().route(rows.channels(), &condition, 1, first_tile, n_tiles, out);
    // The commonest conditions tend to come early, so nothing is ever replaced.
    if (2 * entries_.size() == buckets_.size() || bits_.size() + n_tiles > max_tiles_) return;
    entries_.push_back({condition, first_tile, n_tiles, bits_.size()});
    buckets_[bucket] = static_cast<uint16_t>(entries_.size());
    bits_.insert(bits_.end(), out, out + n_tiles);
  }

 private:
  static constexpr int kBits = 13;

  struct Entry {
    Condition condition;
    size_t first_tile, n_tiles, start;
  };

  void start(const RowBlock& rows) {
    rows_ = &rows;
    n_loads_ = rows.n_loads();
    buckets_.assign(1 << kBits, 0);
    entries_.clear();
    bits_.clear();
    bits_.reserve(max_tiles_);
  }

  size_t max_tiles_;
  const RowBlock* rows_ = nullptr;
  size_t n_loads_ = 0;
  std::vector<uint16_t> buckets_;  ///< By hash: an entry's number from 1, or 0 for none.
  std::vector<Entry> entries_;
  std::vector<RowBits> bits_;
};

}  // namespace vecshap
