// Filled tables, collected until the rows look them up. A slot group is one vector of slots. The
// entries of its tables are added in registers, so each row's sums are written once for all.
#pragma once

#include <vector>

#include "cpu/kernels/interface.hpp"
#include "runtime/parallel.hpp"
#include "runtime/scratch.hpp"

namespace vecshap {

class TableBatch {
 public:
  struct Place {
    int32_t table;  ///< Its index among the fragment's tables.
    int32_t lane;
  };

  /// Sets the rows and the sums that the next tables are for. The batch must be empty.
  void start(size_t n_rows, Sums sums, size_t n_slots);

  /// Adds a zeroed table of 2^n_bits entries for each group that these slots need. Returns where
  /// to write each row's offset into them, which is its entry times the lanes.
  Pattern* add_fragment(const std::vector<int32_t>& slots, int n_bits, Worker& worker);
  /// The tables of the last fragment.
  const std::vector<double*>& tables() const { return fragment_tables_; }
  Place place_of(int32_t slot) const { return places_[slot]; }

  /// Adds every row's entries to the sums, and empties the batch.
  void flush(Worker& worker);

 private:
  struct SlotGroup {
    int n_slots;
    int32_t slots[kMaxLanes];
    std::vector<Lookup> lookups;
  };

  SlotGroup& group_for(int n_unplaced);
  double* allocate_table(size_t size);

  size_t n_rows_ = 0;
  Sums sums_{};
  std::vector<SlotGroup> groups_;
  size_t n_groups_ = 0, n_fragments_ = 0;
  std::vector<Place> places_;
  std::vector<char> is_unplaced_;
  std::vector<double*> fragment_tables_;
  Scratch<Pattern> offsets_;
  std::vector<Scratch<double>> pages_;
  size_t n_used_ = 0;  ///< The doubles in use, over all pages.
};

}  // namespace vecshap
