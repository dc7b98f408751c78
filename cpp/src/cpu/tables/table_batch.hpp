// Tables that wait to be read. A *column* is one vector of slots: tables whose slots fit the same
// column are summed in registers, so each row's total is written once for all of them.
#pragma once

#include <cstdint>
#include <vector>

#include "cpu/kernels/interface.hpp"
#include "runtime/parallel.hpp"
#include "runtime/scratch.hpp"

namespace vecshap {

class TableBatch {
 public:
  struct Place {
    std::int32_t table;  ///< Among those of the fragment.
    std::int32_t lane;
  };

  /// Sets the rows and the sums that the next tables are for. The batch must be empty.
  void start(std::size_t n_rows, Sums sums, std::size_t n_slots);

  /// Adds a zeroed table of 2^n_bits entries for each column that these slots need. Returns where
  /// to write each row's offset into them, which is its entry times the lanes.
  Pattern* add_fragment(const std::vector<std::int32_t>& slots, int n_bits, Worker& worker);
  /// Of the last fragment.
  const std::vector<double*>& tables() const { return fragment_tables_; }
  Place place_of(std::int32_t slot) const { return places_[slot]; }

  /// Adds every row's entries to the sums, and empties the batch.
  void flush(Worker& worker);

 private:
  struct Column {
    int n_slots;
    std::int32_t slots[kMaxLanes];
    std::vector<Lookup> lookups;
  };

  Column& column_for(int n_unplaced);
  double* allocate_table(std::size_t size);

  std::size_t n_rows_ = 0;
  Sums sums_{};
  std::vector<Column> columns_;
  std::size_t n_columns_ = 0, n_fragments_ = 0;
  std::vector<Place> places_;
  std::vector<char> is_unplaced_;
  std::vector<double*> fragment_tables_;
  Scratch<Pattern> offsets_;
  std::vector<Scratch<double>> pages_;
  std::size_t n_used_ = 0;  ///< Doubles, over the pages.
};

}  // namespace vecshap
