#include "runtime/sum_job.hpp"

#include <algorithm>
#include <atomic>
#include <map>
#include <mutex>
#include <utility>
#include <vector>

#include "runtime/ordered_total.hpp"

namespace vecshap {
namespace {

/// Zeroes the sums. Those of many pairs take long enough that it must poll for cancellation.
double* cleared(Scratch<double>& sums, size_t size, Worker& worker) {
  constexpr size_t kRun = 1 << 20;
  double* data = sums.reserve(size);
  for (size_t first = 0; first < size; first += kRun) {
    if (first) worker.poll();
    std::fill_n(data + first, std::min(kRun, size - first), 0.0);
  }
  return data;
}

/// The blocks that are started but not yet written. A thread that submits a part also does the
/// additions and writes that it unblocks, so none waits for another. Idle threads help.
class OpenBlocks {
 public:
  explicit OpenBlocks(const SumJob& job) : job_(job) {}

  /// Takes the buffer of `sums`, and replaces it with a recycled one if there is any.
  void add(size_t index, size_t part, Scratch<double>& sums, Worker& worker) {
    const std::shared_ptr<Block> block = find(index);
    block->total.submit(part, std::exchange(sums, {}));
    ++n_changes_;
    advance(index, *block, sums, worker);
    const std::lock_guard lock(mutex_);
    if (sums.data() || spare_.empty()) return;
    sums = std::move(spare_.back());
    spare_.pop_back();
  }

  void help_until_all_are_written(Scratch<double>& own, Worker& worker) {
    for (size_t seen = n_changes_; n_written_ < job_.n_blocks; seen = n_changes_) {
      for (const auto& [index, block] : snapshot()) advance(index, *block, own, worker);
      worker.wait_until([&] { return n_changes_ != seen || n_written_ == job_.n_blocks; });
    }
  }

 private:
  struct Block {
    explicit Block(const SumJob& job) : total(job.n_parts, job.n_sums) {}
    OrderedTotal total;
    std::atomic<size_t> n_segments_taken{0}, n_segments_written{0};
  };
  using Blocks = std::map<size_t, std::shared_ptr<Block>>;

  std::shared_ptr<Block> find(size_t index) {
    const std::lock_guard lock(mutex_);
    auto& block = blocks_[index];
    return block ? block : block = std::make_shared<Block>(job_);
  }

  Blocks snapshot() {
    const std::lock_guard lock(mutex_);
    return blocks_;
  }

  void advance(size_t index, Block& block, Scratch<double>& own, Worker& worker) {
    // The buffer that this thread has just read is still in its cache, so it reuses that one.
    const auto recycle = [&](Scratch<double> memory) {
      if (!own.data()) return void(own = std::move(memory));
      const std::lock_guard lock(mutex_);
      spare_.push_back(std::move(memory));
    };
    if (!block.total.add_ready_parts(recycle, worker)) return;
    for (size_t segment; (segment = block.n_segments_taken++) < job_.n_segments;) {
      if (segment == 0) ++n_changes_;
      job_.finish(index, segment, block.total.sums().data(), worker);
      if (++block.n_segments_written < job_.n_segments) continue;
      recycle(std::move(block.total.sums()));
      const std::lock_guard lock(mutex_);
      blocks_.erase(index);
      ++n_written_;
    }
  }

  const SumJob& job_;
  std::mutex mutex_;
  Blocks blocks_;
  std::vector<Scratch<double>> spare_;
  std::atomic<size_t> n_changes_{0}, n_written_{0};
};

}  // namespace

size_t choose_part_count(size_t n_blocks, double cycles_per_block, double overhead_per_part) {
  constexpr size_t kTasksWanted = 64;
  // A power of two divides evenly among the usual numbers of threads.
  size_t n_parts = 1;
  while (n_parts * n_blocks < kTasksWanted && 75 * overhead_per_part * n_parts < cycles_per_block)
    n_parts *= 2;
  return n_parts;
}

void run_sum_job(const SumJob& job, const Request& request) {
  const bool shares_blocks = job.n_parts > 1 || job.n_segments > 1;
  // Idle threads stay only for large results: on a busy machine a waiting thread is descheduled,
  // and the call cannot end until it runs again.
  const bool idle_threads_help =
      job.n_segments > 1 || (job.n_parts > 1 && job.n_sums >= OrderedTotal::kStripeSums);
  OpenBlocks open_blocks(job);
  const size_t max_threads = job.n_blocks * std::max(job.n_parts, job.n_segments);
  run_tasks(job.n_blocks * job.n_parts, max_threads, job.cycles, request.run, [&](Worker& worker) {
    if (request.meanwhile && worker.is_caller()) request.meanwhile();
    const auto adder = job.make_adder(worker);
    Scratch<double> sums;
    while (const auto task = worker.next_task()) {
      const size_t block = *task / job.n_parts, part = *task % job.n_parts;
      adder->add(block, part, cleared(sums, job.n_sums, worker));
      shares_blocks ? open_blocks.add(block, part, sums, worker)
                    : job.finish(block, 0, sums.data(), worker);
    }
    if (idle_threads_help) open_blocks.help_until_all_are_written(sums, worker);
  });
}

}  // namespace vecshap
