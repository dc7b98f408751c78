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

using std::size_t;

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

/// The blocks that have had a part but are not yet written. Whoever brings a part does all that it
/// makes possible, so no thread waits for another. Threads that have run out of tasks join in.
class OpenBlocks {
 public:
  explicit OpenBlocks(const SumJob& job) : job_(job) {}

  /// Takes the memory of `sums`, and leaves other memory there if some is spare.
  void add(size_t index, size_t part, Scratch<double>& sums, Worker& worker) {
    const std::shared_ptr<Block> block = find(index);
    block->total.hand_in(part, std::exchange(sums, {}));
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
    std::atomic<size_t> n_stretches_taken{0}, n_stretches_written{0};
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
    // A thread keeps what it has just read, which is still in its cache.
    const auto recycle = [&](Scratch<double> memory) {
      if (!own.data()) return void(own = std::move(memory));
      const std::lock_guard lock(mutex_);
      spare_.push_back(std::move(memory));
    };
    if (!block.total.add_ready_parts(recycle, worker)) return;
    for (size_t stretch; (stretch = block.n_stretches_taken++) < job_.n_stretches;) {
      if (stretch == 0) ++n_changes_;
      job_.finish(index, stretch, block.total.sums().data(), worker);
      if (++block.n_stretches_written < job_.n_stretches) continue;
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

size_t parts_worth_making(size_t n_blocks, double cycles_per_block, double overhead_per_part) {
  constexpr size_t kTasksWanted = 64;
  // A power of two divides evenly among the usual numbers of threads.
  size_t n_parts = 1;
  while (n_parts * n_blocks < kTasksWanted && 75 * overhead_per_part * n_parts < cycles_per_block)
    n_parts *= 2;
  return n_parts;
}

void run_sum_job(const SumJob& job, const Request& request) {
  const bool shares_blocks = job.n_parts > 1 || job.n_stretches > 1;
  // On a busy machine a thread that waits loses its core, and the call must wait for its return.
  const bool is_worth_helping =
      job.n_stretches > 1 || (job.n_parts > 1 && job.n_sums >= OrderedTotal::kStripeSums);
  OpenBlocks open_blocks(job);
  const size_t most_threads = job.n_blocks * std::max(job.n_parts, job.n_stretches);
  run_tasks(job.n_blocks * job.n_parts, most_threads, job.cycles, request.run, [&](Worker& worker) {
    if (request.meanwhile && worker.is_caller()) request.meanwhile();
    const auto adder = job.make_adder(worker);
    Scratch<double> sums;
    while (const auto task = worker.next_task()) {
      const size_t block = *task / job.n_parts, part = *task % job.n_parts;
      adder->add(block, part, cleared(sums, job.n_sums, worker));
      shares_blocks ? open_blocks.add(block, part, sums, worker)
                    : job.finish(block, 0, sums.data(), worker);
    }
    if (is_worth_helping) open_blocks.help_until_all_are_written(sums, worker);
  });
}

}  // namespace vecshap
