#include "cpu/tables/table_algorithm.hpp"

#include <algorithm>

namespace vecshap {

void TableAlgorithm::start(const RowBlock& rows, Sums sums, size_t n_slots) {
  rows_ = &rows;
  batch_.start(rows.n_rows(), sums, n_slots);
}

void TableAlgorithm::add(const Piece& piece, const TableCut& cut, Worker& worker) {
  if (cut.is_one_soft_table()) return add_soft_table(piece, worker);
  piece_ = &piece;
  shares_.start(piece, cut.matched_leaves(), worker);
  walker_.start(piece);
  if (const auto whole = static_cast<int32_t>(2 * piece.splits.size); cut.is_fragment(whole)) {
    routed_.route_conditions(piece, *rows_, 0, rows_->n_rows());
    return add_fragment(whole, 0, worker);
  }
  routed_.route(piece, *rows_, 0, rows_->n_rows());
  walker_.walk_below(0, [&](int32_t edge) {
    if (cut.is_fragment(edge)) add_fragment(edge, piece.child(edge), worker);
    return !cut.is_fragment(edge);
  });
}

void TableAlgorithm::add_soft_table(const Piece& piece, Worker& worker) {
  constexpr size_t kStep = SoftAlgorithm::kPatternsAtOnce;
  const auto n_bits = static_cast<int>(piece.conditions.size);
  const auto first_slot = static_cast<int32_t>(piece.output * layout_.size());
  const std::vector<SoftAlgorithm::PatternSlot>& written = soft_.start_patterns(piece);
  slots_.clear();
  for (const auto [slot, place] : written) slots_.push_back(first_slot + slot);
  routed_.route_conditions(piece, *rows_, 0, rows_->n_rows());
  const RowBits* bit_rows[kMaxTableBits];
  for (int i = 0; i < n_bits; ++i) bit_rows[i] = routed_.condition(i);
  start_tables(bit_rows, n_bits, worker);

  const size_t lanes = kernels().lanes, n_entries = size_t{1} << n_bits,
               step = std::min(kStep, n_entries);
  for (size_t first = 0; first < n_entries; first += step) {
    const double* sums = soft_.solve_patterns(piece, first, step, worker);
    for (const auto [slot, place] : written) {
      const auto [table, lane] = batch_.place_of(first_slot + slot);
      double* entries = batch_.tables()[table] + first * lanes + lane;
      for (size_t i = 0; i < step; ++i) entries[i * lanes] = sums[place * kStep + i];
    }
  }
}

/// Makes empty tables for `slots_`, and finds each row's entry in them.
void TableAlgorithm::start_tables(const RowBits* const* bit_rows, int n_bits, Worker& worker) {
  kernels().gather_patterns(bit_rows, n_bits, rows_->n_tiles(), kernels().lanes,
                            batch_.add_fragment(slots_, n_bits, worker));
  worker.spend(rows_->n_rows());
}

/// Calls `visit(slot, first, second)` for the path's players (`second` is -1) and wanted pairs.
template <typename Visit>
void TableAlgorithm::for_each_slot(Visit&& visit) const {
  const auto first_slot = static_cast<int32_t>(piece_->output * layout_.size());
  for (int32_t i = 0; i < walker_.n_players(); ++i) {
    visit(first_slot + walker_.slots()[i], i, -1);
    for (int32_t j = 0; layout_.pairs && j < i; ++j)
      if (const int32_t slot = walker_.pair_slot(i, j); slot >= 0) visit(first_slot + slot, i, j);
  }
}

int TableAlgorithm::bit_of(int32_t condition) {
  const size_t place =
      std::find(conditions_.begin(), conditions_.end(), condition) - conditions_.begin();
  if (place == conditions_.size()) conditions_.push_back(condition);
  return n_above_ + static_cast<int>(place);
}

/// The fragment is the subtree at `split`, or if that is -1, the leaf at `edge`.
void TableAlgorithm::add_fragment(int32_t edge, int32_t split, Worker& worker) {
  n_above_ = walker_.n_players();
  conditions_.clear();
  slots_.clear();
  const auto note_slots = [&] {
    for_each_slot([&](int32_t slot, int32_t, int32_t) { slots_.push_back(slot); });
  };
  if (split < 0) {
    note_slots();
  } else {
    walker_.walk_below(split, [&](int32_t below) {
      if (below % 2 == 0) bit_of(piece_->splits[below / 2].literal / 2);
      if (piece_->value(below) != 0) note_slots();
      return true;
    });
  }

  const RowBits* bit_rows[kMaxTableBits];
  int n_bits = 0;
  for (; n_bits < n_above_; ++n_bits) bit_rows[n_bits] = routed_.edge(walker_.edges()[n_bits]);
  for (const int32_t condition : conditions_) bit_rows[n_bits++] = routed_.condition(condition);
  start_tables(bit_rows, n_bits, worker);

  if (split < 0) {
    add_leaf(edge, static_cast<int32_t>(piece_->splits.size));
  } else {
    walker_.walk_leaves(split, [&](int32_t leaf) { add_leaf(leaf, split); });
  }
  for (double* table : batch_.tables()) kernels().sum_subsets(table, n_bits);
  worker.spend(batch_.tables().size() * 16 << n_bits);
}

/// A coalition contributes if the row satisfies all its players. That indicator is a product of
/// factors b and 1 - b over the bits b of the table's index. This lists the terms of its expansion.
size_t TableAlgorithm::list_terms(int32_t first_split) {
  constexpr uint32_t kNegative = 1 << 15;
  size_t n_terms = 1;
  if (terms_.empty()) terms_.push_back(0);
  for (int32_t player = 0; player < walker_.n_players(); ++player) {
    uint32_t ones = 0, zeros = 0;
    int32_t edge = walker_.edges()[player];
    for (; edge >= 2 * first_split; edge = piece_->splits[edge / 2].previous_edge) {
      const int32_t literal = piece_->splits[edge / 2].literal ^ edge % 2;
      (literal % 2 ? zeros : ones) |= 1 << bit_of(literal / 2);
    }
    if (edge >= 0) ones |= 1 << player;

    const size_t n_without = n_terms;
    for (uint32_t chosen = zeros;; chosen = (chosen - 1) & zeros) {
      const uint32_t joined = 1 << (16 + player) | ones | chosen;
      const uint32_t sign = __builtin_parity(chosen) ? kNegative : 0;
      if (terms_.size() < n_terms + n_without) terms_.resize(2 * (n_terms + n_without));
      const uint32_t* __restrict without = terms_.data();
      uint32_t* __restrict with = &terms_[n_terms];
      for (size_t i = 0; i < n_without; ++i) with[i] = (without[i] | joined) ^ sign;
      n_terms += n_without;
      if (chosen == 0) break;
    }
  }
  return n_terms;
}

void TableAlgorithm::add_leaf(int32_t edge, int32_t first_split) {
  const int32_t n_players = walker_.n_players();
  lanes_.assign(batch_.tables().size(), Lanes{});
  for_each_slot([&](int32_t slot, int32_t first, int32_t second) {
    const auto [table, lane] = batch_.place_of(slot);
    Lanes& lanes = lanes_[table];
    lanes.first[first] |= 1 << lane;
    if (second >= 0) lanes.second[second] |= 1 << lane;
    (second < 0 ? lanes.values : lanes.pairs) |= 1 << lane;
  });
  double value_weights[kMaxTableBits + 3], pair_weights[kMaxTableBits + 3];
  for (int32_t size = -2; size <= n_players; ++size) {
    value_weights[size + 2] = piece_->value(edge) * weights_(size, n_players - 1 - size);
    pair_weights[size + 2] = piece_->value(edge) * weights_(size, n_players - 2 - size);
  }

  LeafTermsJob job{};
  job.n_players = n_players;
  job.shares = shares_.of_leaf(*piece_, edge, walker_);
  job.n_terms = list_terms(first_split);
  job.terms = terms_.data();
  job.value_weights = value_weights + 2;
  job.pair_weights = pair_weights + 2;
  for (size_t table = 0; table < lanes_.size(); ++table) {
    const Lanes& lanes = lanes_[table];
    job.table = batch_.tables()[table];
    job.first_lanes = lanes.first;
    job.second_lanes = lanes.second;
    job.value_lanes = lanes.values;
    job.pair_lanes = lanes.pairs;
    if (lanes.values | lanes.pairs) kernels().add_leaf_terms(job);
  }
}

}  // namespace vecshap
