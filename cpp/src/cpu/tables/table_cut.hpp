// Cuts a piece into *fragments*, subtrees that each get one table, at the least estimated cost.
// A fragment's index has a bit for each player above it and for each distinct condition in it.
#pragma once

#include <vector>

#include "cpu/matching/match_algorithm.hpp"
#include "cpu/soft/soft_algorithm.hpp"
#include "cpu/tables/leaf_shares.hpp"
#include "game/path_walker.hpp"

namespace vecshap {

class TableCut {
 public:
  /// With a background, `soft` is null and `matches` takes the leaves that are cheaper without a
  /// table. Without one, `matches` is null and `soft` can fill one table for a whole piece.
  TableCut(SlotLayout layout, bool forces_tables, const LeafShares& shares,
           const MatchAlgorithm* matches, const SoftAlgorithm* soft)
      : with_pairs_(layout.pairs),
        forces_tables_(forces_tables),
        shares_(shares),
        matches_(matches),
        soft_(soft) {}

  /// Returns the rough cycles of the best cut: infinite if a leaf fits no table and cannot be
  /// matched.
  double choose(const Piece& piece, size_t n_rows);

  // These describe the last cut.
  bool is_one_soft_table() const { return is_one_soft_table_; }
  bool has_fragments() const { return is_one_soft_table_ || subtrees_.back().has_fragments; }
  bool has_matched_leaves() const { return matches_ && subtrees_.back().has_matched_leaves; }
  /// The edge after the last one stands for the whole piece.
  bool is_fragment(int32_t edge) const { return subtrees_[edge].is_fragment; }
  const char* matched_leaves() const { return is_matched_.data(); }

 private:
  struct Subtree {
    double cost;
    double n_terms, leaves_cost;  ///< If it were one fragment.
    int32_t n_above;              ///< The distinct players on the path above it.
    int32_t n_new;                ///< Its splits on a player that is not above them.
    int32_t n_splits;
    bool fits_a_table, is_fragment, has_fragments, has_matched_leaves;
  };

  double soft_table_cost(const Piece& piece) const;
  double tables_cost(int n_players, int n_bits, double filling_each) const;
  double cut_into_fragments(const Piece& piece);
  Subtree leaf(const Piece& piece, int32_t edge);
  Subtree join(const Piece& piece, int32_t split, int32_t n_above);
  void consider_table(Subtree& subtree, int n_conditions) const;
  int count_conditions(const Piece& piece, int32_t first, int32_t n_splits);
  void mark_matched_leaves(const Piece& piece);

  bool with_pairs_, forces_tables_;
  const LeafShares& shares_;
  const MatchAlgorithm* matches_;
  const SoftAlgorithm* soft_;
  size_t n_rows_ = 0;
  bool is_one_soft_table_ = false;
  PathWalker walker_;
  std::vector<Subtree> subtrees_;  ///< [edge]
  std::vector<int32_t> edge_into_, last_counted_by_;
  std::vector<char> is_matched_;
};

}  // namespace vecshap
