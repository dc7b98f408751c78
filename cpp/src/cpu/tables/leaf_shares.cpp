#include "cpu/tables/leaf_shares.hpp"

#include <algorithm>
#include <numeric>

#include "cpu/costs.hpp"

namespace vecshap {
namespace {

constexpr size_t kCacheBytes = 192 << 20;
// Counting a smaller background again takes less time than filling the tables does.
constexpr size_t kMinRowsCached = 512;
constexpr int32_t kMaxCountedFrames = 256;

void sum_subsets(double* by_set, int n_bits) {
  const size_t size = size_t{1} << n_bits;
  size_t bit = 1;
  // The two lowest bits go together, since their runs are too short to vectorise.
  if (size >= 4) {
    for (double* four = by_set; four < by_set + size; four += 4) {
      four[1] += four[0];
      four[3] += four[2] + four[1];
      four[2] += four[0];
    }
    bit = 4;
  }
  for (; bit < size; bit *= 2)
    for (double* run = by_set; run < by_set + size; run += 2 * bit)
      for (size_t i = 0; i < bit; ++i) run[bit + i] += run[i];
}

double sets_cost(double n_rows, int n_players) {
  return cost::count_by_sets(n_rows, n_players, kernels().lanes);
}

}  // namespace

ShareCache make_share_cache(const Game& game, const Plan& plan, Worker& worker) {
  PathWalker walker;
  const size_t budget = game.background.n_rows() < kMinRowsCached ? 0 : kCacheBytes;
  return ShareCache(plan, budget, [&](const Piece& piece) {
    size_t bytes = 2 * piece.splits.size * sizeof(size_t);
    walker.start(piece);
    walker.walk_leaves(0, [&](int32_t) {
      if (walker.n_players() <= kMaxTableBits) bytes += sizeof(double) << walker.n_players();
    });
    worker.spend(30.0 * piece.splits.size);
    return bytes;
  });
}

double LeafShares::cost(const Piece& piece, int n_players) const {
  const double size = 1 << n_players;
  if (!game_.has_background()) return size;
  const double n_rows = game_.background.n_rows();
  double counting = cost::count_by_histogram(n_rows, n_players);
  if (game_.has_equal_weights) counting = std::min(counting, sets_cost(n_rows, n_players));
  // This must not depend on what is cached now, or results would depend on earlier calls.
  return cache_.keeps(piece) ? counting / cost::kCacheReuses : counting;
}

void LeafShares::start(const Piece& piece, const char* skipped, Worker& worker) {
  if (!game_.has_background()) return;
  if (!cache_.keeps(piece)) {
    count(piece, skipped, uncached_, worker);
    current_ = &uncached_;
    return;
  }
  current_ = &cache_.get(piece, [&](PieceShares& out) { count(piece, nullptr, out, worker); });
}

const double* LeafShares::of_leaf(const Piece& piece, int32_t edge, const PathWalker& path) {
  if (game_.has_background()) return &current_->shares[current_->offsets[edge]];
  double* shares = scratch_.reserve(size_t{1} << path.n_players());
  shares[0] = 1;
  for (int32_t player = 0; player < path.n_players(); ++player) {
    const double z = piece.z(path.edges()[player]);
    double* __restrict with_player = shares + (1 << player);
    for (int i = 0; i < 1 << player; ++i) {
      with_player[i] = shares[i];
      shares[i] *= z;
    }
  }
  return shares;
}

bool LeafShares::is_counted(const Piece& piece, int32_t edge, const char* skipped) const {
  return piece.value(edge) != 0 && walker_.n_players() <= kMaxTableBits &&
         !(skipped && skipped[edge]);
}

void LeafShares::count(const Piece& piece, const char* skipped, PieceShares& out, Worker& worker) {
  const size_t n_all = game_.background.n_rows();
  size_t size = 0;
  double by_histograms = 0, by_sets = 0;
  out.offsets.resize(2 * piece.splits.size);
  walker_.start(piece);
  walker_.walk_below(0, [&](int32_t edge) {
    const int n_players = std::min(walker_.n_players(), kMaxTableBits);
    by_sets += sets_cost(n_all, n_players) / 2;
    if (!is_counted(piece, edge, skipped)) return true;
    by_histograms += cost::count_by_histogram(n_all, n_players);
    out.offsets[edge] = size;
    size += size_t{1} << n_players;
    return true;
  });
  out.shares.assign(size, 0);
  const bool counts_sets = game_.has_equal_weights && by_sets < by_histograms &&
                           piece.max_players <= kMaxTableBits &&
                           piece.n_frames <= kMaxCountedFrames;

  const size_t step = RoutedPiece::rows_at_once(piece, kMaxCountedRows);
  for (size_t first = 0; first < n_all; first += step) {
    const size_t n_rows = std::min(step, n_all - first);
    routed_.route(piece, game_.background, first, n_rows);
    if (counts_sets) {
      count_by_sets(piece, n_rows, skipped, out, worker);
      continue;
    }
    walker_.start(piece);
    walker_.walk_leaves(0, [&](int32_t edge) {
      if (!is_counted(piece, edge, skipped)) return;
      double* shares = &out.shares[out.offsets[edge]];
      count_leaf(first, n_rows, shares);
      // A row satisfies everyone outside a coalition if those it fails are a subset of it.
      if (first + n_rows == n_all) sum_subsets(shares, walker_.n_players());
      worker.spend(cost::count_by_histogram(n_rows, walker_.n_players()));
    });
  }
}

void LeafShares::count_by_sets(const Piece& piece, size_t n_rows, const char* skipped,
                               PieceShares& out, Worker& worker) {
  // One spare frame, for `count_split`, follows those of the deepest leaves.
  int32_t* counts = counts_.reserve(size_t(piece.n_frames + 4) << piece.max_players);
  counts[0] = static_cast<int32_t>(n_rows);
  const double weight = game_.background_weights[0];
  walker_.start(piece);
  walker_.walk_below(0, [&](int32_t edge) {
    if (edge % 2 == 0) count_split(piece, edge / 2, n_rows);
    worker.spend(sets_cost(n_rows, walker_.n_players()));
    if (!is_counted(piece, edge, skipped)) return true;
    const int32_t* own = counts + (piece.child_frame(edge) << piece.max_players);
    double* shares = &out.shares[out.offsets[edge]];
    const int32_t all = (1 << walker_.n_players()) - 1;
    for (int32_t coalition = 0; coalition <= all; ++coalition)
      shares[coalition] += weight * own[all - coalition];
    return true;
  });
}

// Sets without the split's player keep their parent's counts. For the others only the light child
// is counted, and the heavy child's counts follow by subtraction.
void LeafShares::count_split(const Piece& piece, int32_t index, size_t n_rows) {
  const auto frame = [&](size_t i) { return counts_.data() + (i << piece.max_players); };
  const Split& split = piece.splits[index];
  const int32_t own = walker_.position(index), n_others = walker_.n_players() - 1;
  const RowBits* others[kMaxTableBits];
  for (int i = 0; i < n_others; ++i) others[i] = routed_.edge(walker_.edges()[i + (i >= own)]);
  int32_t* found = frame(piece.n_frames + 3);
  std::fill_n(found, 1 << n_others, 0);
  kernels().count_subsets(routed_.edge(2 * index), n_rows, others, n_others, found);

  const int32_t* above = frame(split.frame);
  int32_t *light = frame(piece.child_frame(2 * index)),
          *heavy = frame(piece.child_frame(2 * index + 1));
  const int32_t bit = 1 << own, bit_above = split.previous_edge < 0 ? 0 : bit;
  for (int32_t i = 0; i < 1 << n_others; ++i) {
    const int32_t set = i + (i & -bit);
    light[set] = heavy[set] = above[set];
    light[set + bit] = found[i];
    heavy[set + bit] = above[set + bit_above] - found[i];
  }
}

void LeafShares::count_leaf(size_t first_row, size_t n_rows, double* by_failures) {
  const int n_players = walker_.n_players();
  const RowBits* bit_rows[kMaxTableBits];
  for (int i = 0; i < n_players; ++i) bit_rows[i] = routed_.edge(walker_.edges()[i]);
  Pattern* satisfied = patterns_.reserve(routed_.n_tiles() * kTileRows);
  kernels().gather_patterns(bit_rows, n_players, routed_.n_tiles(), 1, satisfied);

  const double* weights = &game_.background_weights[first_row];
  const size_t all = (size_t{1} << n_players) - 1;
  size_t row = 0;
  // Consecutive rows often share a pattern. Several copies of the histogram keep their additions
  // from waiting for each other.
  if (constexpr size_t kCopies = 8; n_rows > 2 * kCopies * all) {
    double* copies = scratch_.zeroed(kCopies * (all + 1));
    for (; row + kCopies <= n_rows; row += kCopies)
      for (size_t i = 0; i < kCopies; ++i)
        copies[satisfied[row + i] * kCopies + i] += weights[row + i];
    for (size_t pattern = 0; pattern <= all; ++pattern)
      by_failures[all ^ pattern] +=
          std::accumulate(copies + pattern * kCopies, copies + (pattern + 1) * kCopies, 0.0);
  }
  for (; row < n_rows; ++row) by_failures[all ^ satisfied[row]] += weights[row];
}

}  // namespace vecshap
