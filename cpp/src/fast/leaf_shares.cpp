#include "fast/leaf_shares.hpp"

#include <algorithm>
#include <numeric>

namespace vecshap {

using std::int32_t, std::size_t;

namespace {

constexpr size_t kCacheBytes = 192 << 20;
// Fewer rows are counted again faster than a table is filled.
constexpr size_t kFewestRowsCached = 512;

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

}  // namespace

ShareCache make_share_cache(const Game& game, const Plan& plan, Worker& worker) {
  PathWalker walker;
  const size_t budget = game.background.n_rows() < kFewestRowsCached ? 0 : kCacheBytes;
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
  const double counting = 50 + 2.0 * game_.background.n_rows() + size * (1 + 0.3 * n_players);
  // This must not depend on what is cached now, or results would depend on earlier calls.
  return cache_.keeps(piece) ? counting / 8 : counting;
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

void LeafShares::count(const Piece& piece, const char* skipped, PieceShares& out, Worker& worker) {
  const auto for_each_leaf = [&](auto&& visit) {
    walker_.start(piece);
    walker_.walk_leaves(0, [&](int32_t edge) {
      if (walker_.n_players() <= kMaxTableBits && !(skipped && skipped[edge])) visit(edge);
    });
  };
  size_t size = 0;
  out.offsets.resize(2 * piece.splits.size);
  for_each_leaf([&](int32_t edge) {
    out.offsets[edge] = size;
    size += size_t{1} << walker_.n_players();
  });
  out.shares.assign(size, 0);

  const size_t n_all = game_.background.n_rows(), step = RoutedPiece::rows_at_once(piece, 4096);
  for (size_t first = 0; first < n_all; first += step) {
    const size_t n_rows = std::min(step, n_all - first);
    routed_.route(piece, game_.background, first, n_rows);
    for_each_leaf([&](int32_t edge) {
      double* shares = &out.shares[out.offsets[edge]];
      count_leaf(first, n_rows, shares);
      // A row satisfies everyone outside a coalition if those it fails are a subset of it.
      if (first + n_rows == n_all) sum_subsets(shares, walker_.n_players());
      worker.spend(2.0 * n_rows + (4 << walker_.n_players()));
    });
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
  // Runs of rows share a pattern, and their additions would wait for each other in one histogram.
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
