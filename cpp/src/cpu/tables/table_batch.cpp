#include "cpu/tables/table_batch.hpp"

#include <algorithm>
#include <utility>

#include "model/row_block.hpp"

namespace vecshap {
namespace {

// A batch should stay in the second-level cache.
constexpr size_t kMaxFragments = 48, kMaxDoubles = (384 << 10) / sizeof(double);
constexpr size_t kPageDoubles = size_t{kMaxLanes} << kMaxTableBits;
constexpr size_t kGroupsSearched = 16;

}  // namespace

void TableBatch::start(size_t n_rows, Sums sums, size_t n_slots) {
  n_rows_ = n_rows;
  sums_ = sums;
  places_.resize(n_slots);
  is_unplaced_.resize(n_slots);
}

double* TableBatch::allocate_table(size_t size) {
  if (n_used_ % kPageDoubles + size > kPageDoubles)
    n_used_ = divide_up(n_used_, kPageDoubles) * kPageDoubles;
  if (n_used_ / kPageDoubles == pages_.size()) pages_.emplace_back().reserve(kPageDoubles);
  double* table = pages_[n_used_ / kPageDoubles].data() + n_used_ % kPageDoubles;
  std::fill_n(table, size, 0.0);
  n_used_ += size;
  return table;
}

TableBatch::SlotGroup& TableBatch::group_for(int n_unplaced) {
  const int lanes = kernels().lanes;
  // A group that took fewer slots than this would cost the fragment one more table.
  const int min_taken = (n_unplaced - 1) % lanes + 1;
  SlotGroup* best = nullptr;
  int max_shared = -1;
  for (size_t i = n_groups_ - std::min(n_groups_, kGroupsSearched); i < n_groups_; ++i) {
    SlotGroup& group = groups_[i];
    int n_shared = 0;
    for (int lane = 0; lane < group.n_slots; ++lane) n_shared += is_unplaced_[group.slots[lane]];
    if (n_shared + lanes - group.n_slots >= min_taken && n_shared > max_shared) {
      best = &group;
      max_shared = n_shared;
    }
  }
  if (best) return *best;
  if (n_groups_ == groups_.size()) groups_.emplace_back();
  SlotGroup& fresh = groups_[n_groups_++];
  fresh.n_slots = 0;
  fresh.lookups.clear();
  return fresh;
}

Pattern* TableBatch::add_fragment(const std::vector<int32_t>& slots, int n_bits, Worker& worker) {
  if (n_fragments_ == kMaxFragments || n_used_ >= kMaxDoubles) flush(worker);
  // An odd number of tiles avoids cache conflicts.
  const size_t stride = (tiles_for(n_rows_) | 1) * kTileRows;
  Pattern* offsets = offsets_.reserve(kMaxFragments * stride) + n_fragments_++ * stride;

  const int lanes = kernels().lanes;
  int n_unplaced = 0;
  for (const int32_t slot : slots) n_unplaced += !std::exchange(is_unplaced_[slot], true);
  fragment_tables_.clear();
  for (auto next = slots.begin(); n_unplaced > 0;) {
    SlotGroup& group = group_for(n_unplaced);
    const auto place = [&](int lane) {
      if (!std::exchange(is_unplaced_[group.slots[lane]], false)) return;
      places_[group.slots[lane]] = {static_cast<int32_t>(fragment_tables_.size()), lane};
      --n_unplaced;
    };
    for (int lane = 0; lane < group.n_slots; ++lane) place(lane);
    for (; n_unplaced > 0 && group.n_slots < lanes; ++next) {
      if (!is_unplaced_[*next]) continue;
      group.slots[group.n_slots] = *next;
      place(group.n_slots++);
    }
    fragment_tables_.push_back(allocate_table(size_t(lanes) << n_bits));
    group.lookups.push_back({fragment_tables_.back(), offsets});
  }
  return offsets;
}

void TableBatch::flush(Worker& worker) {
  for (size_t i = 0; i < n_groups_; ++i) {
    const SlotGroup& group = groups_[i];
    kernels().add_lookups(group.lookups.data(), group.lookups.size(), group.slots, group.n_slots,
                          n_rows_, sums_);
    worker.spend(2.0 * n_rows_ * (group.lookups.size() + 3));
  }
  n_groups_ = n_fragments_ = n_used_ = 0;
}

}  // namespace vecshap
