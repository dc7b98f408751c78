// How a call's rows and pieces are cut, by their estimated cost.
#pragma once

#include <vector>

#include "cpu/tree_job.hpp"

namespace vecshap {

struct Schedule {
  // These decide a row's last digits, so they depend neither on threads nor on earlier calls.
  size_t planned_rows;  ///< The size of block for which algorithms and fragments are chosen.
  bool tries_tables;
  bool uses_row_kernels;            ///< The kernels that take one row at a time.
  std::vector<size_t> part_starts;  ///< Each part's first piece, then the number of pieces.

  // A row's sums are the same whichever rows share its block, so these may suit the threads.
  size_t block_rows, n_segments, route_cache_bytes;
  size_t tile_stride, slot_stride, n_sums;
  double cycles;  ///< The estimated cost of the whole job.

  size_t n_parts() const { return part_starts.size() - 1; }
};

Schedule choose_schedule(const TreeJob& job);

}  // namespace vecshap
