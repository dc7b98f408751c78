#include "cpu/tree_job.hpp"

#include <algorithm>

#include "cpu/algorithms.hpp"
#include "cpu/prediction.hpp"
#include "cpu/schedule.hpp"
#include "runtime/sum_job.hpp"

namespace vecshap {
namespace {

class PieceAdder : public PartAdder {
 public:
  PieceAdder(const TreeJob& job, const Schedule& schedule, Worker& worker)
      : job_(job),
        schedule_(schedule),
        worker_(worker),
        rows_(job.game.model()),
        algorithms_(job, schedule.route_cache_bytes) {}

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
    const size_t planned = schedule_.planned_rows;
    if (schedule_.tries_tables) algorithms_.tables.start(rows_, sums_, job_.n_slots());
    for (const Piece* piece = pieces.data; piece < pieces.data + pieces.size; ++piece) {
      const Sums sums = sums_of(piece->output);
      const MatchAlgorithm::Target target{job_.game.background_weights.data(), 0, sums};
      const size_t n_background = job_.game.background.n_rows();
      if (schedule_.tries_tables && algorithms_.prefers_tables(*piece, planned)) {
        if (algorithms_.cut.has_fragments())
          algorithms_.tables.add(*piece, algorithms_.cut, worker_);
        if (algorithms_.cut.has_matched_leaves())
          algorithms_.matches.add(*piece, algorithms_.cut.matched_leaves(), rows_, 0, n_background,
                                  {&target, 1}, worker_);
      } else if (algorithms_.has_background) {
        match(*piece, 0, n_background, {&target, 1});
      } else if (schedule_.uses_row_kernels) {
        algorithms_.soft.add_row(*piece, rows_, sums, worker_);
      } else {
        algorithms_.soft.add_tiles(*piece, rows_, sums, worker_);
      }
    }
    algorithms_.tables.finish(worker_);
    if (schedule_.uses_row_kernels && !algorithms_.has_background)
      algorithms_.soft.finish_row(sums_, job_.n_slots());
  }

  void match(const Piece& piece, size_t background_begin, size_t background_end,
             Span<MatchAlgorithm::Target> targets) {
    schedule_.uses_row_kernels ? algorithms_.matches.add_row(piece, rows_, background_begin,
                                                             background_end, targets, worker_)
                               : algorithms_.matches.add(piece, nullptr, rows_, background_begin,
                                                         background_end, targets, worker_);
  }

  /// Behind a link each pair of rows has its own weight, so only matching applies.
  void add_linked(Span<Piece> pieces) {
    const Transform& transform = job_.game.transform;
    const size_t n_inputs = transform.n_inputs(), n_background = job_.game.background.n_rows();
    raw_.assign(rows_.n_rows() * n_inputs, 0);
    add_predictions(rows_, raw_.data(), worker_);
    std::vector<MatchAlgorithm::Target> targets(transform.mixes_inputs() ? transform.n_outputs()
                                                                         : 1);
    for (size_t first = 0; first < n_background; first += kChunkRows) {
      const size_t n = std::min<size_t>(kChunkRows, n_background - first);
      weigh_pairs(first, n, targets.size() * n_inputs);
      for (const Piece* piece = pieces.data; piece < pieces.data + pieces.size; ++piece) {
        for (size_t i = 0; i < targets.size(); ++i)
          targets[i] = {&pair_weights_[(i * n_inputs + piece->output) * rows_.n_rows() * n], n,
                        sums_of(transform.mixes_inputs() ? i : piece->output)};
        match(*piece, first, first + n, targets);
      }
    }
  }

  /// Fills `pair_weights_`, [slope][row][background row].
  void weigh_pairs(size_t background_begin, size_t n_background, size_t n_slopes) {
    const Game& game = job_.game;
    const size_t n_inputs = game.transform.n_inputs(), n_pairs = rows_.n_rows() * n_background;
    const double* targets = game.transform.needs_targets() ? job_.request.targets : nullptr;
    std::vector<double> slopes(n_slopes);
    pair_weights_.resize(n_slopes * n_pairs);
    for (size_t pair = 0; pair < n_pairs; ++pair) {
      const size_t row = pair / n_background,
                   background_row = background_begin + pair % n_background;
      game.transform.mean_slopes(
          &game.background_raw[background_row * n_inputs], &raw_[row * n_inputs],
          targets ? targets + (first_row_ + row) * n_inputs : nullptr, slopes.data());
      for (size_t i = 0; i < n_slopes; ++i)
        pair_weights_[i * n_pairs + pair] = game.background_weights[background_row] * slopes[i];
      worker_.spend(100.0 * n_slopes);
    }
  }

  const TreeJob& job_;
  const Schedule& schedule_;
  Worker& worker_;
  RowBlock rows_;
  size_t first_row_ = -1;
  Sums sums_{};
  Algorithms algorithms_;
  std::vector<double> raw_, pair_weights_;
};

}  // namespace

void run_tree_job(const TreeJob& job) {
  const Schedule schedule = choose_schedule(job);
  SumJob sum_job;
  sum_job.n_blocks = divide_up(job.rows.n_rows, schedule.block_rows);
  sum_job.n_parts = schedule.n_parts();
  sum_job.n_segments = schedule.n_segments;
  sum_job.n_sums = schedule.n_sums;
  sum_job.cycles = schedule.cycles;
  sum_job.make_adder = [&](Worker& worker) {
    return std::make_unique<PieceAdder>(job, schedule, worker);
  };
  sum_job.finish = [&](size_t block, size_t segment, const double* sums, Worker& worker) {
    const size_t first = block * schedule.block_rows;
    const size_t n_rows = std::min(schedule.block_rows, job.rows.n_rows - first);
    const size_t step = divide_up(n_rows, schedule.n_segments);
    for (size_t i = segment * step; i < std::min(n_rows, (segment + 1) * step); ++i) {
      job.write_row(first + i,
                    {sums + i / kTileRows * schedule.tile_stride + i % kTileRows,
                     schedule.slot_stride, job.layout.size(), job.plan.mirrors_second_output});
      worker.spend(job.cells_per_row);
    }
  };
  run_sum_job(sum_job, job.request);
}

}  // namespace vecshap
