#include "cpu/tables/table_cut.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "cpu/costs.hpp"

namespace vecshap {
namespace {

constexpr double kNever = std::numeric_limits<double>::infinity();
// A condition that a leaf must fail enters its table with both signs, which costs up to a bit of
// accuracy each.
constexpr int kMaxConditions = 10;

}  // namespace

double TableCut::choose(const Piece& piece, size_t n_rows) {
  n_rows_ = n_rows;
  const double whole = soft_table_cost(piece);
  // Fragments would cost more than this before their first look-up, so they are not tried.
  const double cut = whole < cost::kLeaf * piece.splits.size ? kNever : cut_into_fragments(piece);
  is_one_soft_table_ = whole < cut;
  return std::min(whole, cut) + cost::kCondition * piece.conditions.size * n_rows;
}

// Where many leaves share few conditions, as in a symmetric tree, it is quicker to explain every
// pattern as if it were a row than to list each leaf's terms.
double TableCut::soft_table_cost(const Piece& piece) const {
  if (!soft_ || piece.conditions.size > kMaxTableBits) return kNever;
  const auto n_bits = static_cast<int>(piece.conditions.size);
  return soft_->cost(piece, size_t{1} << n_bits) + tables_cost(n_bits, n_bits, 0);
}

double TableCut::tables_cost(int n_players, int n_bits, double filling_each) const {
  const int n_slots = with_pairs_ ? n_players * (n_players + 1) / 2 : n_players;
  const double each = cost::kTable + cost::kEntry * (1 << n_bits) + filling_each +
                      (with_pairs_ ? cost::kPairLookup : cost::kLookup) * n_rows_;
  return divide_up(n_slots, kernels().lanes) * each + cost::kIndexBit * n_bits * n_rows_;
}

double TableCut::cut_into_fragments(const Piece& piece) {
  const auto n_splits = static_cast<int32_t>(piece.splits.size);
  subtrees_.resize(2 * n_splits + 1);
  edge_into_.resize(n_splits);
  edge_into_[0] = 2 * n_splits;
  subtrees_.back().n_above = 0;
  last_counted_by_.assign(piece.conditions.size, -1);
  walker_.start(piece);
  walker_.walk_below(0, [&](int32_t edge) {
    subtrees_[edge] = leaf(piece, edge);
    if (piece.child(edge) >= 0) edge_into_[piece.child(edge)] = edge;
    return true;
  });
  for (int32_t split = n_splits - 1; split >= 0; --split) {
    Subtree& subtree = subtrees_[edge_into_[split]];
    subtree = join(piece, split, subtree.n_above);
  }
  mark_matched_leaves(piece);
  return subtrees_.back().cost;
}

TableCut::Subtree TableCut::leaf(const Piece& piece, int32_t edge) {
  Subtree subtree{};
  subtree.n_above = walker_.n_players();
  subtree.fits_a_table = true;
  if (piece.value(edge) == 0) return subtree;
  subtree.cost = matches_ ? matches_->cost(piece, walker_, n_rows_) : kNever;
  subtree.has_matched_leaves = true;
  if (subtree.n_above <= kMaxTableBits) {
    if (forces_tables_) subtree.cost = kNever;
    subtree.n_terms = 1 << subtree.n_above;
    subtree.leaves_cost = cost::kLeaf + shares_.cost(piece, subtree.n_above);
  }
  consider_table(subtree, 0);
  // In a table of several leaves, a leaf's terms cancel in the entries where it plays no part.
  if (std::abs(piece.value(edge)) > piece.leaf_limit) subtree.fits_a_table = false;
  return subtree;
}

TableCut::Subtree TableCut::join(const Piece& piece, int32_t split, int32_t n_above) {
  const int left_side = piece.splits[split].literal % 2;
  const Subtree &left = subtrees_[2 * split + left_side],
                &right = subtrees_[2 * split + 1 - left_side];
  Subtree subtree{};
  subtree.cost = left.cost + right.cost;
  subtree.n_terms = left.n_terms + 1.5 * right.n_terms;
  subtree.leaves_cost = left.leaves_cost + right.leaves_cost;
  subtree.n_above = n_above;
  subtree.n_new = left.n_new + right.n_new + (piece.splits[split].previous_edge < 0);
  subtree.n_splits = left.n_splits + right.n_splits + 1;
  subtree.has_fragments = left.has_fragments || right.has_fragments;
  subtree.has_matched_leaves = left.has_matched_leaves || right.has_matched_leaves;
  if (left.fits_a_table && right.fits_a_table)
    consider_table(subtree, count_conditions(piece, split, subtree.n_splits));
  return subtree;
}

int TableCut::count_conditions(const Piece& piece, int32_t first, int32_t n_splits) {
  int count = 0;
  for (int32_t split = first; split < first + n_splits && count <= kMaxConditions; ++split) {
    int32_t& counted_by = last_counted_by_[piece.splits[split].literal / 2];
    count += counted_by != first;
    counted_by = first;
  }
  return count;
}

void TableCut::consider_table(Subtree& subtree, int n_conditions) const {
  const int n_bits = subtree.n_above + n_conditions;
  subtree.fits_a_table = n_bits <= kMaxTableBits && n_conditions <= kMaxConditions;
  if (!subtree.fits_a_table) return;
  const int n_players = subtree.n_above + std::min(subtree.n_new, n_conditions);
  const double cost = tables_cost(n_players, n_bits, cost::kTerm * subtree.n_terms) +
                      subtree.leaves_cost + subtree.n_terms;
  if (cost >= subtree.cost) return;
  subtree.cost = cost;
  subtree.is_fragment = subtree.has_fragments = true;
  subtree.has_matched_leaves = false;
}

void TableCut::mark_matched_leaves(const Piece& piece) {
  is_matched_.resize(subtrees_.size());
  is_matched_.back() = has_matched_leaves();
  for (size_t edge = 0; edge < 2 * piece.splits.size; ++edge)
    is_matched_[edge] = is_matched_[edge_into_[edge / 2]] && subtrees_[edge].has_matched_leaves;
}

}  // namespace vecshap
