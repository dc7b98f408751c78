#pragma once

#include <algorithm>
#include <vector>

#include "dispatch.hpp"
#include "fast/condition_list.hpp"
#include "row_block.hpp"

namespace vecshap {

/// Routes long runs of one block's rows. Boosters split at the same few thresholds again and again,
/// and copying a condition's bits reads a thirty-second as much as comparing the keys.
class RouteCache {
 public:
  static constexpr std::size_t kFewestTiles = 20;

  /// As `Kernels::route`, for one condition.
  void route(const RowBlock& rows, const Condition& condition, std::size_t first_tile,
             std::size_t n_tiles, RowBits* out) {
    if (&rows != rows_ || rows.n_loads() != n_loads_) start(rows);
    std::size_t place = (hash_of(condition) >> (64 - kBits)) + first_tile;
    for (; entries_[place %= entries_.size()].n_tiles; ++place) {
      const Entry& entry = entries_[place];
      if (entry.first_tile == first_tile && entry.n_tiles == n_tiles &&
          is_same(entry.condition, condition))
        return void(std::copy_n(bits_.data() + entry.start, n_tiles, out));
    }
    kernels().route(rows.channels(), &condition, 1, first_tile, n_tiles, out);
    // The commonest conditions tend to come early, so nothing is ever replaced.
    if (2 * n_entries_ == entries_.size() || n_used_ + n_tiles > kMostTiles) return;
    entries_[place] = {condition, first_tile, static_cast<std::uint32_t>(n_tiles), n_used_};
    std::copy_n(out, n_tiles, bits_.data() + n_used_);
    n_used_ += n_tiles;
    ++n_entries_;
  }

 private:
  static constexpr int kBits = 13;
  static constexpr std::size_t kMostTiles = (4 << 20) / sizeof(RowBits);

  struct Entry {
    Condition condition;
    std::size_t first_tile;
    std::uint32_t n_tiles, start;
  };

  void start(const RowBlock& rows) {
    rows_ = &rows;
    n_loads_ = rows.n_loads();
    entries_.assign(1 << kBits, Entry{});
    bits_.reserve(kMostTiles);
    n_entries_ = n_used_ = 0;
  }

  const RowBlock* rows_ = nullptr;
  std::size_t n_loads_ = 0;
  std::vector<Entry> entries_;
  Scratch<RowBits> bits_;
  std::uint32_t n_entries_ = 0, n_used_ = 0;
};

}  // namespace vecshap
