#include "cpu/schedule.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "cpu/algorithms.hpp"
#include "cpu/costs.hpp"
#include "runtime/sum_job.hpp"

namespace vecshap {
namespace {

class Scheduler {
 public:
  explicit Scheduler(const TreeJob& job)
      : job_(job), model_(job.game.model()), algorithms_(job, 0) {}

  Schedule choose() {
    job_.game.transform.is_identity() ? plan_raw_blocks() : plan_linked_blocks();
    lay_out_sums(schedule_.planned_rows);
    choose_parts();
    schedule_.cycles = divide_up(n_rows_, schedule_.planned_rows) * cycles_per_block_ +
                       n_rows_ * (cost::kKey * n_channels_ + cost::kCell * job_.cells_per_row);
    fit_to_threads(thread_limit(job_.request.run));
    return std::move(schedule_);
  }

 private:
  size_t bytes_per_row() const {
    return 8 * n_slots_ + (model_.traits.float32 ? 4 : 8) * n_channels_ + job_.plan.max_splits / 2 +
           1;
  }

  /// Equal blocks of at most `max_rows` rows that fit in `bytes`, but at least a tile.
  size_t rows_within(size_t bytes, size_t max_rows) const {
    const size_t max_tiles =
        std::clamp<size_t>(bytes / bytes_per_row(), kTileRows, max_rows) / kTileRows;
    const size_t n_tiles = tiles_for(n_rows_);
    return std::min(n_rows_, divide_up(n_tiles, divide_up(n_tiles, max_tiles)) * kTileRows);
  }

  /// Extrapolates the cost of a few evenly spaced pieces to the whole plan.
  template <typename Cost>
  double estimate(Cost&& cost) const {
    const std::vector<Piece>& pieces = job_.plan.pieces;
    const size_t n_sampled = std::min<size_t>(12, pieces.size());
    double cycles = 0, n_splits = 0;
    for (size_t i = 0; i < n_sampled; ++i) {
      const Piece& piece = pieces[(2 * i + 1) * pieces.size() / (2 * n_sampled)];
      cycles += cost(piece);
      n_splits += piece.splits.size;
    }
    return n_sampled ? cycles * n_splits_ / n_splits : 0;
  }

  bool uses_row_matcher(size_t n_targets) const {
    return n_rows_ <= cost::kMaxRowsMatchedSingly &&
           algorithms_.matches.has_row_kernel(job_.plan.max_players, n_targets);
  }

  double matching_cycles(size_t n_rows) const {
    return n_splits_ * divide_up(job_.game.background.n_rows(), 64) * cost::match_split(n_rows);
  }

  /// The cost of one block, without reading its rows or writing its result.
  double cycles_for(size_t n_rows, bool tries_tables) {
    if (algorithms_.has_background && !tries_tables) return matching_cycles(n_rows * n_targets_);
    return estimate([&](const Piece& piece) {
      const double soft = algorithms_.soft_cost(piece, n_rows);
      return tries_tables ? std::min(soft, algorithms_.cut.choose(piece, n_rows)) : soft;
    });
  }

  /// Adopts this block size if a row then costs less than `margin` times what it did.
  void consider(size_t n_rows, bool tries_tables, double margin = 1) {
    const double cycles = cycles_for(n_rows, tries_tables);
    if (schedule_.planned_rows &&
        cycles / n_rows >= margin * cycles_per_block_ / schedule_.planned_rows)
      return;
    schedule_.planned_rows = n_rows;
    schedule_.tries_tables = tries_tables;
    schedule_.uses_row_kernels =
        n_rows == 1 && job_.forced != Forced::soft && job_.forced != Forced::tables;
    cycles_per_block_ = cycles;
  }

  // The soft tree is fastest on a block that fits in the cache. Tables need many rows to repay the
  // cost of filling them.
  void plan_raw_blocks() {
    constexpr size_t kMaxTableRows = 32768;
    const size_t n_background = job_.game.background.n_rows();
    const size_t n_recounted = job_.cache.keeps_all() ? 0 : n_background;
    // Blocks for interactions may exceed the cache, since partners may be listed again for each.
    const size_t small = rows_within(job_.layout.pairs ? 4 << 20 : 1 << 20, 1024);
    const size_t large = rows_within((n_recounted > kMaxTableRows ? 64 : 20) << 20,
                                     std::max(kMaxTableRows, n_recounted));
    if (job_.forced == Forced::tables) return consider(large, true);
    if (algorithms_.has_background) {
      if (job_.forced != Forced::matching && n_rows_ * n_background >= cost::kMinTablePairs)
        return consider(large, true);
      return consider(uses_row_matcher(1) ? 1 : small, false);
    }
    if (job_.forced == Forced::soft_row) return consider(1, false);
    consider(small, false);
    if (job_.forced == Forced::soft) return;
    if (large >= cost::kMinTableRows) return consider(large, true, cost::kTableMargin);
    if (small > 1) consider(1, false);
  }

  void plan_linked_blocks() {
    const Transform& transform = job_.game.transform;
    n_targets_ = transform.mixes_inputs() ? transform.n_outputs() : 1;
    const size_t n_slopes = n_targets_ * transform.n_inputs();
    const size_t n_background = job_.game.background.n_rows();
    const size_t max_rows = (1 << 21) / (n_slopes * std::min<size_t>(n_background, kChunkRows));
    consider(uses_row_matcher(n_targets_)
                 ? 1
                 : std::clamp<size_t>(max_rows, 1, rows_within(1 << 20, kMaxDescents / 4)),
             false);
    link_cycles_per_row_ =
        cost::kLinkTree * model_.trees.size() +
        n_background * (transform.mixes_inputs() ? cost::kSoftmaxSlope : cost::kSlope) * n_slopes;
  }

  // The soft tree visits all slots of one tile, so its sums are tile-major. Tables visit all rows
  // of a few slots, so theirs are slot-major.
  void lay_out_sums(size_t block_rows) {
    schedule_.block_rows = block_rows;
    const size_t n_tiles = tiles_for(block_rows), lanes = job_.soft_kernel.row_lanes;
    if (schedule_.tries_tables && n_tiles > 1) {
      schedule_.tile_stride = kTileRows;
      schedule_.slot_stride = (n_tiles | 1) * kTileRows;  // Odd, against cache conflicts.
      schedule_.n_sums = n_slots_ * schedule_.slot_stride;
      return;
    }
    schedule_.slot_stride = std::min<size_t>(kTileRows, divide_up(block_rows, lanes) * lanes);
    schedule_.tile_stride = n_slots_ * schedule_.slot_stride;
    schedule_.n_sums = n_tiles * schedule_.tile_stride;
  }

  double overhead_per_part() const {
    return cost::kPart + cost::kSum * schedule_.n_sums +
           link_cycles_per_row_ * schedule_.block_rows;
  }

  void choose_parts() {
    const std::vector<Piece>& pieces = job_.plan.pieces;
    const size_t n_parts = choose_part_count(divide_up(n_rows_, schedule_.planned_rows),
                                             cycles_per_block_, overhead_per_part());
    schedule_.part_starts = {0};
    for (size_t piece = 0, n_before = 0; piece < pieces.size();
         n_before += pieces[piece++].splits.size)
      if (n_before * n_parts >= schedule_.part_starts.size() * n_splits_)
        schedule_.part_starts.push_back(piece);
    schedule_.part_starts.push_back(pieces.size());
  }

  void fit_to_threads(size_t n_threads) {
    constexpr size_t kEnoughTasksEach = 4, kMinSegmentCells = 4096;
    const size_t planned = schedule_.planned_rows;
    if (n_threads > 1 && planned > kTileRows) {
      const size_t max_rows = max_rows_in_budget(n_threads);
      const size_t n_tasks = divide_up(n_rows_, planned) * schedule_.n_parts();
      if (max_rows < planned || n_tasks < kEnoughTasksEach * n_threads)
        lay_out_sums(fastest_block_rows(n_threads, max_rows));
    }
    const size_t n_route_caches = n_threads * (1 + algorithms_.has_background);
    schedule_.route_cache_bytes = std::min<size_t>(4 << 20, (32 << 20) / n_route_caches);
    schedule_.n_segments =
        std::clamp<size_t>(schedule_.block_rows * job_.cells_per_row / kMinSegmentCells, 1,
                           std::min(n_threads, tiles_for(schedule_.block_rows)));
  }

  /// Threads share one memory budget. Blocks keep a quarter of their planned rows even so, or
  /// tables would not repay their filling.
  size_t max_rows_in_budget(size_t n_threads) const {
    constexpr size_t kBytes = 112 << 20;
    const size_t waiting_part = schedule_.n_parts() > 1 ? 8 * n_slots_ : 0;
    const size_t n_rows = kBytes / n_threads / (bytes_per_row() + waiting_part);
    const size_t planned = schedule_.planned_rows;
    return std::min(planned, tiles_for(std::max(n_rows, planned / 4)) * kTileRows);
  }

  /// Smaller blocks keep more threads busy, but each repeats the work that is not per row, such as
  /// filling the tables.
  size_t fastest_block_rows(size_t n_threads, size_t max_rows) {
    const size_t planned = schedule_.planned_rows, fewer = planned * 3 / 4;
    const double n_parts = schedule_.n_parts();
    const double slope = std::max(
        0.0, (cycles_per_block_ - cycles_for(fewer, schedule_.tries_tables)) / (planned - fewer));
    const double fixed = std::max(0.0, cycles_per_block_ - slope * planned) / n_parts;
    const double per_row =
        slope / n_parts + overhead_per_part() / planned + cost::kKey * n_channels_;
    size_t best_rows = max_rows;
    double best = std::numeric_limits<double>::infinity();
    const size_t min_blocks = divide_up(n_rows_, max_rows);
    for (size_t n_blocks = min_blocks; n_blocks <= min_blocks + 2 * n_threads; ++n_blocks) {
      const size_t rows = std::min(max_rows, tiles_for(divide_up(n_rows_, n_blocks)) * kTileRows);
      const double n_tasks = divide_up(n_rows_, rows) * n_parts, task = fixed + per_row * rows;
      // The quarter of a task allows for uneven ones. The cube root of the total work penalises a
      // cut that saves little time for much more CPU.
      const double time = (std::ceil(n_tasks / n_threads) + 0.25) * task;
      if (const double score = time * std::cbrt(n_tasks * task); score < best) {
        best = score;
        best_rows = rows;
      }
    }
    return best_rows;
  }

  const TreeJob& job_;
  const Model& model_;
  Algorithms algorithms_;
  Schedule schedule_{};
  const size_t n_rows_ = job_.rows.n_rows, n_slots_ = job_.n_slots();
  const size_t n_channels_ = model_.n_channels(), n_splits_ = job_.plan.n_splits;
  size_t n_targets_ = 1;
  double cycles_per_block_ = 0, link_cycles_per_row_ = 0;
};

}  // namespace

Schedule choose_schedule(const TreeJob& job) { return Scheduler(job).choose(); }

}  // namespace vecshap
