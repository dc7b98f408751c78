// The one loop behind every explanation. A job is cut into blocks (of rows), and each block into
// parts (of the trees, or of the coalitions). The parts never depend on the number of threads, and
// are added in order, so neither does any bit of the result.
#pragma once

#include <cstddef>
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
  virtual void add(std::size_t block, std::size_t part, double* sums) = 0;
};

struct SumJob {
  std::size_t n_blocks, n_parts;
  std::size_t n_sums;           ///< Per block.
  std::size_t n_stretches = 1;  ///< Of a block's result, which idle threads can write side by side.
  double cycles;                ///< Roughly, for the whole job.
  std::function<std::unique_ptr<PartAdder>(Worker&)> make_adder;
  /// Called once per stretch, on any thread, with the total of the block's parts.
  std::function<void(std::size_t block, std::size_t stretch, const double* sums, Worker&)> finish;
};

/// Few blocks leave threads idle, so they are cut into parts, as far as that pays.
std::size_t parts_worth_making(std::size_t n_blocks, double cycles_per_block,
                               double overhead_per_part);

void run_sum_job(const SumJob& job, const Request& request);

}  // namespace vecshap
