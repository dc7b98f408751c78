#include "fast/tree_job.hpp"

#include <algorithm>
#include <limits>

#include "driver.hpp"
#include "fast/match_route.hpp"
#include "fast/soft_route.hpp"
#include "fast/table_route.hpp"

namespace vecshap {
namespace {

using std::size_t;

/// How a job is cut. It depends neither on the number of threads nor on earlier calls.
struct Schedule {
  size_t n_slots;  ///< Over all outputs.
  size_t block_rows;
  size_t tile_stride, slot_stride, n_sums;
  bool tries_tables;
  double cycles_per_block;
  std::vector<size_t> part_starts;  ///< Each part's first piece, then the number of pieces.
};

/// One thread's routes.
struct Routes {
  explicit Routes(const TreeJob& job)
      : has_background(job.game.has_background()),
        soft(job.weights, job.arithmetic, job.layout, job.partners),
        matches(job.game, job.weights, job.layout),
        shares(job.game, job.cache),
        cut(job.layout, shares, has_background ? &matches : nullptr),
        tables(job.weights, job.layout, shares) {}

  double soft_cost(const Piece& piece, size_t n_rows) const {
    return has_background ? std::numeric_limits<double>::infinity() : soft.cost(piece, n_rows);
  }

  bool has_background;
  SoftRoute soft;
  MatchRoute matches;
  LeafShares shares;
  TableCut cut;
  TableRoute tables;
};

class PieceAdder : public PartAdder {
 public:
  PieceAdder(const TreeJob& job, const Schedule& schedule, Worker& worker)
      : job_(job), schedule_(schedule), worker_(worker), rows_(job.game.model()), routes_(job) {}

  void add(size_t block, size_t part, double* data) override {
    if (const size_t first = block * schedule_.block_rows; first != first_row_) {
      first_row_ = first;
      rows_.load(job_.rows, first, std::min(schedule_.block_rows, job_.rows.n_rows - first),
                 worker_);
    }
    sums_ = {data, schedule_.tile_stride, schedule_.slot_stride};
    const size_t begin = schedule_.part_starts[part], end = schedule_.part_starts[part + 1];
    const Span<Piece> pieces{job_.plan.pieces.data() + begin, end - begin};
    job_.game.transform.is_identity() ? add_raw(pieces) : add_linked(pieces);
  }

 private:
  Sums sums_of(size_t output) const { return from_slot(sums_, output * job_.layout.size()); }

  void add_raw(Span<Piece> pieces) {
    // The soft tree spreads a lone row's sums over lanes in which tables would write other rows.
    const bool tries_tables =
        schedule_.tries_tables && (routes_.has_background || rows_.n_rows() > 1);
    if (tries_tables) routes_.tables.start(rows_, sums_, schedule_.n_slots);
    for (const Piece* piece = pieces.data; piece < pieces.data + pieces.size; ++piece) {
      const size_t n_rows = rows_.n_rows();
      if (tries_tables && routes_.cut.choose(*piece, n_rows) < routes_.soft_cost(*piece, n_rows)) {
        if (routes_.cut.has_fragments()) routes_.tables.add(*piece, routes_.cut, worker_);
        if (routes_.cut.has_matched_leaves()) match(*piece, routes_.cut.matched_leaves());
      } else if (routes_.has_background) {
        match(*piece, nullptr);
      } else {
        routes_.soft.add(*piece, rows_, sums_of(piece->output), worker_);
      }
    }
    routes_.tables.finish(worker_);
    routes_.soft.finish(sums_, schedule_.n_slots);
  }

  void match(const Piece& piece, const char* wanted) {
    const MatchRoute::Target target{job_.game.background_weights.data(), 0, sums_of(piece.output)};
    routes_.matches.add(piece, wanted, rows_, 0, job_.game.background.n_rows(), {&target, 1},
                        worker_);
  }

  /// Behind a link each pair of rows has its own weight, so only matching can serve.
  void add_linked(Span<Piece> pieces) {
    const Transform& transform = job_.game.transform;
    const size_t n_inputs = transform.n_inputs(), n_others = job_.game.background.n_rows();
    raw_.assign(rows_.n_rows() * n_inputs, 0);
    rows_.add_predictions(raw_.data(), worker_);
    std::vector<MatchRoute::Target> targets(transform.mixes_inputs() ? transform.n_outputs() : 1);
    for (size_t first = 0; first < n_others; first += kChunkRows) {
      const size_t n = std::min<size_t>(kChunkRows, n_others - first);
      weigh_pairs(first, n, targets.size() * n_inputs);
      for (const Piece* piece = pieces.data; piece < pieces.data + pieces.size; ++piece) {
        for (size_t i = 0; i < targets.size(); ++i)
          targets[i] = {&pair_weights_[(i * n_inputs + piece->output) * rows_.n_rows() * n], n,
                        sums_of(transform.mixes_inputs() ? i : piece->output)};
        routes_.matches.add(*piece, nullptr, rows_, first, first + n, targets, worker_);
      }
    }
  }

  /// Fills `pair_weights_`, [slope][row][background row].
  void weigh_pairs(size_t first_other, size_t n_others, size_t n_slopes) {
    const Game& game = job_.game;
    const size_t n_inputs = game.transform.n_inputs(), n_pairs = rows_.n_rows() * n_others;
    const double* targets = game.transform.needs_targets() ? job_.request.targets : nullptr;
    std::vector<double> slopes(n_slopes);
    pair_weights_.resize(n_slopes * n_pairs);
    for (size_t pair = 0; pair < n_pairs; ++pair) {
      const size_t row = pair / n_others, other = first_other + pair % n_others;
      game.transform.mean_slopes(&game.background_raw[other * n_inputs], &raw_[row * n_inputs],
                                 targets ? targets + (first_row_ + row) * n_inputs : nullptr,
                                 slopes.data());
      for (size_t i = 0; i < n_slopes; ++i)
        pair_weights_[i * n_pairs + pair] = game.background_weights[other] * slopes[i];
      worker_.spend(100.0 * n_slopes);
    }
  }

  const TreeJob& job_;
  const Schedule& schedule_;
  Worker& worker_;
  RowBlock rows_;
  size_t first_row_ = -1;
  Sums sums_{};
  Routes routes_;
  std::vector<double> raw_, pair_weights_;
};

class Scheduler {
 public:
  explicit Scheduler(const TreeJob& job) : job_(job), model_(job.game.model()), routes_(job) {
    schedule_.n_slots = job.n_slots();
  }

  Schedule choose() {
    job_.game.transform.is_identity() ? choose_raw_blocks() : choose_linked_blocks();
    lay_out_sums();
    choose_parts();
    return std::move(schedule_);
  }

 private:
  /// Equal blocks of at most `most_rows` rows that fit in `bytes`, but at least a tile.
  size_t rows_within(size_t bytes, size_t most_rows) const {
    const size_t per_row = 8 * schedule_.n_slots + (model_.traits.float32 ? 4 : 8) * n_channels_ +
                           job_.plan.most_splits / 2 + 1;
    const size_t most_tiles = std::clamp<size_t>(bytes / per_row, kTileRows, most_rows) / kTileRows;
    const size_t n_tiles = tiles_for(job_.rows.n_rows);
    return std::min(job_.rows.n_rows,
                    divide_up(n_tiles, divide_up(n_tiles, most_tiles)) * kTileRows);
  }

  /// Extends the cost of a few evenly spaced pieces to the whole plan.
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

  bool matches_singly(size_t n_targets) const {
    return job_.rows.n_rows <= 3 &&
           routes_.matches.has_row_kernel(job_.plan.most_players, n_targets);
  }

  double matching_cycles(size_t n_rows) const {
    return n_splits_ * divide_up(job_.game.background.n_rows(), 64) *
           (n_rows == 1 ? 60 : 100 + 30.0 * n_rows);
  }

  // The soft tree wants a block that stays in the cache; tables want many rows to pay for them.
  void choose_raw_blocks() {
    constexpr size_t kFewestTableRows = 64, kFewestTablePairs = 2048, kMostTableRows = 32768;
    const size_t n_recounted = job_.cache.keeps_all() ? 0 : job_.game.background.n_rows();
    // Blocks with pairs may spill, since their partners may have to be listed for each.
    const size_t small = rows_within(job_.layout.pairs ? 4 << 20 : 1 << 20, 1024);
    const size_t large = rows_within((n_recounted > kMostTableRows ? 64 : 20) << 20,
                                     std::max(kMostTableRows, n_recounted));
    schedule_.block_rows = small;
    schedule_.cycles_per_block =
        estimate([&](const Piece& piece) { return routes_.soft_cost(piece, small); });
    if (!routes_.has_background && large < kFewestTableRows) return consider_single_rows();
    if (routes_.has_background &&
        job_.rows.n_rows * job_.game.background.n_rows() < kFewestTablePairs) {
      if (matches_singly(1)) schedule_.block_rows = 1;
      schedule_.cycles_per_block = matching_cycles(schedule_.block_rows);
      return;
    }
    const double with_tables = estimate([&](const Piece& piece) {
      return std::min(routes_.soft_cost(piece, large), routes_.cut.choose(piece, large));
    });
    if (routes_.has_background || with_tables / large < 0.9 * schedule_.cycles_per_block / small) {
      schedule_.block_rows = large;
      schedule_.cycles_per_block = with_tables;
      schedule_.tries_tables = true;
    }
  }

  void consider_single_rows() {
    if (job_.rows.n_rows == 1) return;
    const double cycles = estimate([&](const Piece& piece) { return routes_.soft_cost(piece, 1); });
    if (cycles * schedule_.block_rows >= schedule_.cycles_per_block) return;
    schedule_.block_rows = 1;
    schedule_.cycles_per_block = cycles;
  }

  void choose_linked_blocks() {
    const Transform& transform = job_.game.transform;
    const size_t n_targets = transform.mixes_inputs() ? transform.n_outputs() : 1;
    const size_t n_slopes = n_targets * transform.n_inputs();
    const size_t n_others = job_.game.background.n_rows();
    const size_t most_rows = (1 << 21) / (n_slopes * std::min<size_t>(n_others, kChunkRows));
    const size_t n_rows =
        matches_singly(n_targets)
            ? 1
            : std::clamp<size_t>(most_rows, 1, rows_within(1 << 20, kMaxDescents / 4));
    schedule_.block_rows = n_rows;
    schedule_.cycles_per_block = matching_cycles(n_rows * n_targets);
    cycles_per_part_ = n_rows * (40.0 * model_.trees.size() +
                                 n_others * (transform.mixes_inputs() ? 100.0 : 50.0) * n_slopes);
  }

  // The soft tree works through a tile's slots, and tables through a few slots' rows.
  void lay_out_sums() {
    const size_t n_tiles = tiles_for(schedule_.block_rows), lanes = job_.arithmetic.row_lanes;
    if (schedule_.tries_tables && n_tiles > 1) {
      schedule_.tile_stride = kTileRows;
      schedule_.slot_stride = (n_tiles | 1) * kTileRows;  // Odd, to spread over the cache's sets.
      schedule_.n_sums = schedule_.n_slots * schedule_.slot_stride;
      return;
    }
    schedule_.slot_stride =
        std::min<size_t>(kTileRows, divide_up(schedule_.block_rows, lanes) * lanes);
    schedule_.tile_stride = schedule_.n_slots * schedule_.slot_stride;
    schedule_.n_sums = n_tiles * schedule_.tile_stride;
  }

  void choose_parts() {
    const std::vector<Piece>& pieces = job_.plan.pieces;
    const size_t n_blocks = divide_up(job_.rows.n_rows, schedule_.block_rows);
    cycles_per_part_ += 2000 + 1.5 * schedule_.n_sums;
    const size_t n_parts =
        parts_worth_making(n_blocks, schedule_.cycles_per_block, cycles_per_part_);
    schedule_.part_starts = {0};
    for (size_t piece = 0, n_before = 0; piece < pieces.size();
         n_before += pieces[piece++].splits.size)
      if (n_before * n_parts >= schedule_.part_starts.size() * n_splits_)
        schedule_.part_starts.push_back(piece);
    schedule_.part_starts.push_back(pieces.size());
    schedule_.cycles_per_block += schedule_.block_rows * (3.0 * n_channels_ + job_.cells_per_row);
  }

  const TreeJob& job_;
  const Model& model_;
  Routes routes_;
  Schedule schedule_{};
  const size_t n_channels_ = model_.n_channels(), n_splits_ = job_.plan.n_splits;
  double cycles_per_part_ = 0;
};

}  // namespace

void run_tree_job(const TreeJob& job) {
  const Schedule schedule = Scheduler(job).choose();
  SumJob sum_job;
  sum_job.n_blocks = divide_up(job.rows.n_rows, schedule.block_rows);
  sum_job.n_parts = schedule.part_starts.size() - 1;
  sum_job.n_sums = schedule.n_sums;
  sum_job.cycles = sum_job.n_blocks * schedule.cycles_per_block;
  sum_job.make_adder = [&](Worker& worker) {
    return std::make_unique<PieceAdder>(job, schedule, worker);
  };
  sum_job.finish = [&](size_t block, const double* sums, Worker& worker) {
    const size_t first = block * schedule.block_rows;
    for (size_t i = 0; i < std::min(schedule.block_rows, job.rows.n_rows - first); ++i) {
      job.write_row(first + i,
                    {sums + i / kTileRows * schedule.tile_stride + i % kTileRows,
                     schedule.slot_stride, job.layout.size(), job.plan.mirrors_second_output});
      worker.spend(job.cells_per_row);
    }
  };
  run_sum_job(sum_job, job.request.run);
}

}  // namespace vecshap
