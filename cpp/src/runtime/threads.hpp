// Starting threads. threads.cpp holds the only OpenMP code.
#pragma once

#include <functional>

namespace vecshap {

bool has_openmp();
int default_thread_count();

/// Calls `body`, which must not throw, on the calling thread and on up to `n_threads` - 1 others:
/// fewer if the system has no room for them.
void run_on_threads(int n_threads, const std::function<void()>& body);

}  // namespace vecshap
