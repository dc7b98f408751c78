#pragma once

#include <functional>

namespace vecshap {

/// How a call runs. No setting here changes a bit of its result.
struct RunOptions {
  /// 0 takes OpenMP's setting, capped by the container's CPU quota unless OMP_NUM_THREADS is set.
  int n_threads = 0;
  /// Called on the calling thread about every 40 ms, with the fraction done. Returning false
  /// ends the call with `Cancelled`; an exception ends it with that exception.
  std::function<bool(double)> on_progress;
};

}  // namespace vecshap
