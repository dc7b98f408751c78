#include "cpu/matching/match_algorithm.hpp"

#include <algorithm>
#include <cstring>

#include "cpu/costs.hpp"

namespace vecshap {

constexpr size_t kRowsAtOnce = 256, kMaxRowMatchSplits = 1 << 14;

double MatchAlgorithm::cost(const Piece& piece, const PathWalker& path, size_t n_rows) const {
  const double n_players = path.n_players(), n_background = game_.background.n_rows();
  double match_rate = 1;
  for (int32_t i = 0; i < path.n_players(); ++i) {
    const double fails = 1 - piece.z(path.edges()[i]);
    match_rate *= 1 - fails * fails;
  }
  const double n_words = divide_up(game_.background.n_rows(), 64);
  const double per_match = cost::match_credit(n_players, layout_.pairs, kernels().lanes);
  const double per_row = n_words * cost::match_search(n_players, match_rate, kernels().lanes) +
                         n_background * match_rate * per_match;
  return divide_up(n_rows, kRowsAtOnce) * n_words * cost::match_word(n_players) + n_rows * per_row;
}

void MatchAlgorithm::prepare(const Piece& piece, size_t n_rows, size_t n_background) {
  const size_t max_players = piece.max_players, padded_rows = tiles_for(n_rows) * kTileRows;
  for (size_t w = 0; w < kChunkWords; ++w) {
    const size_t n = n_background - std::min(n_background, 64 * w);
    in_chunk_[w] = n >= 64 ? ~uint64_t{} : (uint64_t{1} << n) - 1;
  }
  std::copy_n(in_chunk_, kChunkWords, possible_.reserve((piece.n_frames + 3) * kChunkWords));
  leaf_ = {0,
           n_rows,
           static_cast<int>(divide_up(n_background, 64)),
           row_bits_.reserve(max_players),
           background_fails_.reserve(max_players * kChunkWords),
           in_chunk_,
           matches_.reserve(padded_rows * kChunkWords),
           row_failures_.reserve(padded_rows),
           background_patterns_.reserve(divide_up(max_players, kPatternBits) * kChunkRows),
           background_failures_};
}

void MatchAlgorithm::read_background(int32_t edge, uint64_t* followers) const {
  std::memcpy(followers, routed_background_.edge(edge), kChunkWords * sizeof(uint64_t));
}

// Where none of the rows follows an edge, only the background rows that do can match. With few
// rows that rules out most of a deep tree.
bool MatchAlgorithm::may_match_below(const Piece& piece, int32_t edge) {
  const Split& split = piece.splits[edge / 2];
  const uint64_t* above = possible_.data() + split.frame * kChunkWords;
  uint64_t* below = possible_.data() + piece.child_frame(edge) * kChunkWords;
  const bool is_followed =
      leaf_.n_rows > kTileRows || *routed_rows_.edge(edge) << (kTileRows - leaf_.n_rows) != 0;
  uint64_t followers[kChunkWords], any = 0;
  read_background(edge, followers);
  for (int w = 0; w < kChunkWords; ++w)
    any |= below[w] = above[w] & (followers[w] | -uint64_t{is_followed});
  return any;
}

bool MatchAlgorithm::find_matches() {
  leaf_.n_players = walker_.n_players();
  for (size_t i = 0; i < leaf_.n_players; ++i) {
    row_bits_.data()[i] = routed_rows_.edge(walker_.edges()[i]);
    uint64_t followers[kChunkWords];
    read_background(walker_.edges()[i], followers);
    for (int w = 0; w < kChunkWords; ++w)
      background_fails_.data()[i * kChunkWords + w] = ~followers[w];
  }
  return kernels().find_matches(leaf_);
}

void MatchAlgorithm::add_row(const Piece& piece, const RowBlock& row, size_t background_begin,
                             size_t background_end, Span<Target> targets, Worker& worker) {
  if (!has_row_kernel(piece.max_players, targets.size) || piece.splits.size >= kMaxRowMatchSplits)
    return add(piece, nullptr, row, background_begin, background_end, targets, worker);
  const Target& target = targets[0];
  void* scratch = row_scratch_.reserve((piece.splits.size + 2) * kRowMatchBytes);
  for (size_t background_row = background_begin; background_row < background_end;
       background_row += kChunkRows) {
    const size_t n_background = std::min<size_t>(kChunkRows, background_end - background_row);
    kernels().match_row({piece.splits.data, piece.splits.size, piece.max_players,
                         piece.conditions.data, row.channels(), game_.background.channels(),
                         background_row, n_background,
                         target.weights + (background_row - background_begin), weights_.rows(),
                         target.sums, scratch});
    worker.spend((100.0 + n_background) * piece.splits.size);
  }
}

void MatchAlgorithm::add(const Piece& piece, const char* wanted, const RowBlock& rows,
                         size_t background_begin, size_t background_end, Span<Target> targets,
                         Worker& worker) {
  for (size_t first = 0; first < rows.n_rows(); first += kRowsAtOnce) {
    const size_t n_rows = std::min(kRowsAtOnce, rows.n_rows() - first);
    routed_rows_.route(piece, rows, first, n_rows);
    for (size_t background_row = background_begin; background_row < background_end;
         background_row += kChunkRows) {
      const size_t n_background = std::min<size_t>(kChunkRows, background_end - background_row);
      routed_background_.route(piece, game_.background, background_row, n_background);
      prepare(piece, n_rows, n_background);
      walker_.start(piece);
      walker_.walk_below(0, [&](int32_t edge) {
        if (wanted && !wanted[edge]) return false;
        if (piece.child(edge) < 0 && piece.value(edge) == 0) return false;
        if (!may_match_below(piece, edge)) return false;
        if (piece.child(edge) >= 0) return true;
        worker.spend((100.0 + 10 * n_rows) * walker_.n_players());
        if (!find_matches()) return false;
        for (size_t i = 0; i < targets.size; ++i) {
          const Target& target = targets[i];
          const MatchCredit credit{
              piece.value(edge),
              walker_.slots(),
              weights_.rows(),
              target.weights + first * target.weights_stride + (background_row - background_begin),
              target.weights_stride,
              from_row(target.sums, first)};
          kernels().credit_matches(leaf_, credit);
          for (size_t row = 0; layout_.pairs && row < n_rows; ++row) credit_pairs(credit, row);
        }
        return false;
      });
    }
  }
}

// For a matching pair, the leaf is reached when the players that the background row fails are all
// present, and those that the row fails are all absent. Only those players interact.
void MatchAlgorithm::credit_pairs(const MatchCredit& credit, size_t row) {
  const size_t lanes = kernels().lanes;
  const uint64_t* matches = leaf_.matches + row / lanes * lanes * kChunkWords + row % lanes;
  uint64_t any_match = 0;
  for (int w = 0; w < leaf_.n_words; ++w) any_match |= matches[w * lanes];
  if (!any_match) return;

  const int32_t n_players = walker_.n_players();
  const auto n_absent = static_cast<int32_t>(leaf_.row_failures[row]);
  double* sums = from_row(credit.sums, row).data + row % kTileRows;
  const auto add_to_pair = [&](int32_t i, int32_t j, double amount) {
    if (const int32_t slot = walker_.pair_slot(i, j); slot >= 0)
      sums[slot * credit.sums.slot_stride] += amount;
  };
  int32_t* members = members_.reserve(n_players);
  double* with_absent = with_absent_.zeroed(n_players);
  double both_absent = 0;
  for (int w = 0; w < leaf_.n_words; ++w) {
    for (uint64_t bits = matches[w * lanes]; bits; bits &= bits - 1) {
      const int background_row = 64 * w + __builtin_ctzll(bits);
      const int32_t n_present = leaf_.background_failures[background_row];
      const double value =
          credit.value * credit.weights[row * credit.weights_stride + background_row];
      const double both_present = value * weights_(n_present - 2, n_absent);
      const double one_present = value * weights_(n_present - 1, n_absent - 1);
      both_absent += value * weights_(n_present, n_absent - 2);
      for (int32_t n = 0, first = 0; n < n_present; first += kPatternBits) {
        unsigned pattern =
            leaf_.background_patterns[first / kPatternBits * kChunkRows + background_row];
        for (; pattern; pattern &= pattern - 1, ++n) {
          members[n] = first + __builtin_ctz(pattern);
          with_absent[members[n]] -= one_present;
          for (int32_t i = 0; i < n; ++i) add_to_pair(members[n], members[i], both_present);
        }
      }
    }
  }
  int32_t n = 0;
  for (int32_t player = 0; player < n_players; ++player) {
    if (leaf_.row_bits[player][row / kTileRows] >> row % kTileRows & 1) continue;
    for (int32_t i = 0; i < n; ++i) add_to_pair(player, members[i], both_absent);
    members[n++] = player;
    for (int32_t other = 0; other < n_players; ++other)
      if (with_absent[other] != 0) add_to_pair(player, other, with_absent[other]);
  }
}

}  // namespace vecshap
