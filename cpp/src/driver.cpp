#include "driver.hpp"

#include <algorithm>
#include <map>
#include <mutex>
#include <utility>

#include "scratch.hpp"

namespace vecshap {
namespace {

using std::size_t;

/// Adds a block's parts in order. A part that is early is parked, so that no thread waits.
class OrderedTotal {
 public:
  /// May take the memory of `sums`. Returns whether the total is now complete.
  bool add(size_t part, Scratch<double>& sums, const SumJob& job) {
    const std::lock_guard lock(mutex_);
    if (part != n_added_) {
      std::swap(parked_[part], sums);
      return false;
    }
    add_next(sums, job.n_sums);
    for (; !parked_.empty() && parked_.begin()->first == n_added_; parked_.erase(parked_.begin()))
      add_next(parked_.begin()->second, job.n_sums);
    return n_added_ == job.n_parts;
  }

  Scratch<double> total;

 private:
  void add_next(Scratch<double>& sums, size_t n_sums) {
    if (n_added_++ == 0) return std::swap(total, sums);
    double* __restrict to = total.data();
    const double* __restrict from = sums.data();
    for (size_t i = 0; i < n_sums; ++i) to[i] += from[i];
  }

  std::mutex mutex_;
  size_t n_added_ = 0;
  std::map<size_t, Scratch<double>> parked_;
};

/// The sums of many pairs can take long to clear.
double* cleared(Scratch<double>& sums, size_t size, Worker& worker) {
  constexpr size_t kRun = 1 << 20;
  double* data = sums.reserve(size);
  for (size_t first = 0; first < size; first += kRun) {
    if (first) worker.poll();
    std::fill_n(data + first, std::min(kRun, size - first), 0.0);
  }
  return data;
}

}  // namespace

size_t parts_worth_making(size_t n_blocks, double cycles_per_block, double overhead_per_part) {
  constexpr size_t kTasksWanted = 64;
  return static_cast<size_t>(std::clamp<double>(cycles_per_block / (50 * overhead_per_part), 1,
                                                divide_up(kTasksWanted, n_blocks)));
}

void run_sum_job(const SumJob& job, const RunOptions& options) {
  std::mutex mutex;
  std::map<size_t, std::shared_ptr<OrderedTotal>> open_blocks;
  const auto total_of = [&](size_t block) {
    const std::lock_guard lock(mutex);
    auto& total = open_blocks[block];
    return total ? total : total = std::make_shared<OrderedTotal>();
  };

  run_tasks(job.n_blocks * job.n_parts, job.cycles, options, [&](Worker& worker) {
    const auto adder = job.make_adder(worker);
    Scratch<double> sums;
    while (const auto task = worker.next_task()) {
      const size_t block = *task / job.n_parts, part = *task % job.n_parts;
      adder->add(block, part, cleared(sums, job.n_sums, worker));
      if (job.n_parts == 1) {
        job.finish(block, sums.data(), worker);
        continue;
      }
      const auto total = total_of(block);
      if (!total->add(part, sums, job)) continue;
      std::swap(total->total, sums);
      job.finish(block, sums.data(), worker);
      const std::lock_guard lock(mutex);
      open_blocks.erase(block);
    }
  });
}

}  // namespace vecshap
