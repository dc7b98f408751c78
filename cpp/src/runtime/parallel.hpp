// Tasks shared among threads, with progress and cancellation.
#pragma once

#include <functional>
#include <optional>

#include "runtime/integers.hpp"
#include "runtime/threads.hpp"
#include "vecshap/run_options.hpp"

namespace vecshap {

/// The most threads that a call with these options uses.
size_t thread_limit(const RunOptions& options);

class TaskPool;

/// One thread's access to a call's tasks, progress and cancellation.
class Worker {
 public:
  explicit Worker(TaskPool& pool);

  /// Marks the previous task done, and takes the next free one.
  std::optional<size_t> next_task();

  /// Long loops report their rough cost here, which polls now and then.
  void spend(double cycles) {
    if ((unpolled_cycles_ += cycles) > 2e5) poll();
  }
  /// Reports progress when that is due. Throws `Cancelled` if the call is to stop.
  void poll();
  /// Polls while it waits, and yields the CPU.
  void wait_until(const std::function<bool()>& is_over);
  bool is_caller() const;

 private:
  TaskPool& pool_;
  bool has_task_ = false;
  double unpolled_cycles_ = 0;
};

/// Calls `work` once on each thread; it should take tasks until there are none. A job of few
/// `cycles` stays on the calling thread. The first exception stops the rest and is rethrown.
void run_tasks(size_t n_tasks, size_t max_threads, double cycles, const RunOptions& options,
               const std::function<void(Worker&)>& work);

inline void run_tasks(size_t n_tasks, double cycles, const RunOptions& options,
                      const std::function<void(Worker&)>& work) {
  run_tasks(n_tasks, n_tasks, cycles, options, work);
}

/// For set-up work, which can be cancelled but is no part of the progress through the rows.
inline RunOptions with_zero_progress(const RunOptions& options) {
  if (!options.on_progress) return options;
  return {options.n_threads, [&](double) { return options.on_progress(0); }};
}

/// Runs `work` on the calling thread. It can be cancelled, and reports a progress of 0.
void run_alone(const RunOptions& options, const std::function<void(Worker&)>& work);

}  // namespace vecshap
