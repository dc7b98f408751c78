// The one loop behind every explanation. A job is cut into blocks (of rows), and each block into
// parts (of the trees, or of the coalitions). The parts never depend on the number of threads, and
// are added in order, so neither does any bit of the result.
#pragma once

#include <functional>
#include <memory>

#include "runtime/parallel.hpp"
#include "vecshap/request.hpp"

namespace vecshap {

/// One thread's state while it works on a job.
class PartAdder {
 public:
  virtual ~PartAdder() = default;
  /// Adds one part of a block to `sums`, which start at zero.
  virtual void add(size_t block, size_t part, double* sums) = 0;
};

struct SumJob {
  size_t n_blocks, n_parts;
  size_t n_sums;          ///< Per block.
  size_t n_segments = 1;  ///< A block's result is written in this many parallel segments.
  double cycles;          ///< The estimated cost of the whole job.
  std::function<std::unique_ptr<PartAdder>(Worker&)> make_adder;
  /// Called once per segment, on any thread, with the total of the block's parts.
  std::function<void(size_t block, size_t segment, const double* sums, Worker&)> finish;
};

/// Too few blocks would leave threads idle. Returns how many parts to cut each into, keeping the
/// overhead to a few percent of the work.
size_t choose_part_count(size_t n_blocks, double cycles_per_block, double overhead_per_part);

void run_sum_job(const SumJob& job, const Request& request);

}  // namespace vecshap
