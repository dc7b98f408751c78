#include "cpu/soft/level_job.hpp"

#include <cmath>
#include <limits>
#include <numeric>

#include "cpu/costs.hpp"
#include "runtime/sum_job.hpp"

namespace vecshap {
namespace {

size_t mean_points(const Plan& plan) { return points_for(std::lround(plan.mean_players)); }

double cycles_per_split(size_t n_points) { return cost::level_split(n_points, kernels().lanes); }

class BundleAdder : public PartAdder {
 public:
  BundleAdder(const TreeJob& job, const LevelPlan& levels, size_t n_parts, Worker& worker)
      : job_(job),
        bundles_(levels.bundles),
        n_parts_(n_parts),
        worker_(worker),
        row_(job.game.model()) {}

  void add(size_t row, size_t part, double* sums) override {
    if (row != loaded_row_) {
      row_.load(job_.rows, loaded_row_ = row, 1, worker_);
      conditions_routed_ = nullptr;
    }
    double* copies = copies_.zeroed(job_.n_slots() * kSumCopies);
    for (size_t i = part * bundles_.size() / n_parts_; i < (part + 1) * bundles_.size() / n_parts_;
         ++i)
      add_bundle(bundles_[i], copies);
    for (size_t slot = 0, n = job_.n_slots(); slot < n; ++slot, copies += kSumCopies)
      sums[slot] = std::accumulate(copies, copies + kSumCopies, 0.0);
  }

 private:
  void route(const ConditionSet& condition_set) {
    conditions_routed_ = &condition_set;
    const size_t size = condition_set.conditions.size();
    kernels().route_row(row_.channels(), condition_set.conditions.data(), size,
                        goes_left_.reserve(size));
  }

  void add_bundle(const PlannedBundle& planned, double* copies) {
    if (planned.condition_set != conditions_routed_) route(*planned.condition_set);
    const size_t n_splits = planned.bundle.n_splits;
    LevelJob job{};
    job.bundle = planned.bundle;
    job.goes_left = goes_left_.data() + conditions_routed_->n_categorical;
    job.sums = copies;
    job.follows = follows_.reserve(2 * n_splits + 1);
    job_.weights.for_each_pass(
        *planned.deepest, [&](const double* points, const double* weights, int n) {
          job.points = points;
          job.weights = weights;
          job.n_points = n;
          job.scratch = scratch_.reserve((3 * n + 1) * (n_splits + 2 * kMaxLanes));
          kernels().soft_levels(job);
          worker_.spend(cycles_per_split(n) * n_splits);
        });
  }

  const TreeJob& job_;
  const std::vector<PlannedBundle>& bundles_;
  const size_t n_parts_;
  Worker& worker_;
  RowBlock row_;
  size_t loaded_row_ = -1;
  const ConditionSet* conditions_routed_ = nullptr;
  Scratch<uint8_t> goes_left_, follows_;
  Scratch<double> copies_, scratch_;
};

}  // namespace

bool suits_levels(const TreeJob& job) {
  const Plan& plan = job.plan;
  if (job.game.has_background() || job.layout.pairs) return false;
  if (job.n_slots() > std::numeric_limits<int32_t>::max() / kSumCopies) return false;
  if (job.forced != Forced::none) return job.forced == Forced::levels;
  // A model that is mostly one long path would fill only one lane of each level.
  const double chain_work = 1.0 * plan.max_levels * points_for(plan.max_players) * kernels().lanes;
  if (plan.max_levels > 64 && plan.n_splits * mean_points(plan) < chain_work / 2) return false;
  const size_t n_rows = job.rows.n_rows, n_points = mean_points(plan);
  const double by_tiles =
      cost::kPiece * plan.pieces.size() +
      plan.n_splits * cost::soft_split(n_points, 0, divide_up(n_rows, job.soft_kernel.row_lanes));
  return n_rows == 1 || (n_rows <= cost::kMaxLevelRows &&
                         n_rows * plan.n_splits * cycles_per_split(n_points) < by_tiles);
}

void run_level_job(const TreeJob& job, const LevelPlan& levels) {
  const double cycles = job.plan.n_splits * cycles_per_split(mean_points(job.plan));
  SumJob sum_job;
  sum_job.n_blocks = job.rows.n_rows;
  sum_job.n_sums = job.n_slots();
  sum_job.n_parts = choose_part_count(
      sum_job.n_blocks, cycles, cost::kLevelPart + cost::kLevelSum * kSumCopies * sum_job.n_sums);
  sum_job.cycles = sum_job.n_blocks * cycles;
  sum_job.make_adder = [&](Worker& worker) {
    return std::make_unique<BundleAdder>(job, levels, sum_job.n_parts, worker);
  };
  sum_job.finish = [&](size_t row, size_t, const double* sums, Worker&) {
    job.write_row(row, {sums, 1, job.layout.size(), job.plan.mirrors_second_output});
  };
  run_sum_job(sum_job, job.request);
}

}  // namespace vecshap
