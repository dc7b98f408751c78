// Values by pattern tables: filled once per block of rows, then one look-up a row for a whole
// fragment. They serve covers and backgrounds alike. docs/algorithms.md derives the entries.
#pragma once

#include <vector>

#include "cpu/index_weights.hpp"
#include "cpu/tables/leaf_shares.hpp"
#include "cpu/tables/table_batch.hpp"
#include "cpu/tables/table_cut.hpp"

namespace vecshap {

class TableAlgorithm {
 public:
  TableAlgorithm(const IndexWeights& weights, SlotLayout layout, LeafShares& shares,
                 SoftAlgorithm& soft, size_t route_cache_bytes)
      : weights_(weights),
        layout_(layout),
        shares_(shares),
        soft_(soft),
        walker_(layout),
        routed_(route_cache_bytes) {}

  /// `sums` has `n_slots` slots over all outputs. They are complete only after `finish`.
  void start(const RowBlock& rows, Sums sums, size_t n_slots);
  void add(const Piece& piece, const TableCut& cut, Worker& worker);
  void finish(Worker& worker) { batch_.flush(worker); }

 private:
  /// Which lanes of one table a leaf adds to.
  struct Lanes {
    uint8_t first[kMaxTableBits], second[kMaxTableBits];
    unsigned values, pairs;
  };

  void add_soft_table(const Piece& piece, Worker& worker);
  void start_tables(const RowBits* const* bit_rows, int n_bits, Worker& worker);
  void add_fragment(int32_t edge, int32_t split, Worker& worker);
  template <typename Visit>
  void for_each_slot(Visit&& visit) const;
  int bit_of(int32_t condition);
  size_t list_terms(int32_t first_split);
  void add_leaf(int32_t edge, int32_t first_split);

  const IndexWeights& weights_;
  SlotLayout layout_;
  LeafShares& shares_;
  SoftAlgorithm& soft_;
  PathWalker walker_;
  RoutedPiece routed_;
  TableBatch batch_;
  const RowBlock* rows_ = nullptr;
  const Piece* piece_ = nullptr;

  // These describe the current fragment.
  int32_t n_above_ = 0;
  std::vector<int32_t> conditions_, slots_;
  std::vector<Lanes> lanes_;
  std::vector<uint32_t> terms_;
};

}  // namespace vecshap
