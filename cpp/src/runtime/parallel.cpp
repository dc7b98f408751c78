#include "runtime/parallel.hpp"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <exception>
#include <thread>

#include "runtime/message.hpp"
#include "vecshap/errors.hpp"

namespace vecshap {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

class TaskPool {
 public:
  TaskPool(size_t n_tasks, const RunOptions& options) : n_tasks(n_tasks), options_(options) {}

  /// Runs `step`. No exception may leave an OpenMP region, so the first is kept for later.
  template <typename Step>
  void guard(Step&& step) noexcept {
    try {
      step();
    } catch (...) {
      if (!stopped.exchange(true)) error = std::current_exception();
    }
  }

  void report_progress() {
    if (!options_.on_progress || !is_caller()) return;
    if (Clock::now() < last_report_ + 40ms) return;
    if (!options_.on_progress(static_cast<double>(n_done) / n_tasks)) throw Cancelled();
    last_report_ = Clock::now();
  }

  bool is_caller() const { return std::this_thread::get_id() == caller_; }

  const size_t n_tasks;
  std::atomic<size_t> n_taken{0}, n_done{0};
  std::atomic<bool> stopped{false};
  std::exception_ptr error;

 private:
  const RunOptions& options_;
  const std::thread::id caller_ = std::this_thread::get_id();
  Clock::time_point last_report_ = Clock::now();
};

Worker::Worker(TaskPool& pool) : pool_(pool) {}

std::optional<size_t> Worker::next_task() {
  if (has_task_) ++pool_.n_done;
  poll();
  const size_t task = pool_.n_taken++;
  has_task_ = task < pool_.n_tasks;
  return has_task_ ? std::optional(task) : std::nullopt;
}

void Worker::poll() {
  unpolled_cycles_ = 0;
  if (pool_.stopped) throw Cancelled();
  pool_.report_progress();
}

void Worker::wait_until(const std::function<bool()>& is_over) {
  for (const auto start = Clock::now(); !is_over();) {
    poll();
    Clock::now() < start + 2ms ? std::this_thread::yield() : std::this_thread::sleep_for(100us);
  }
}

bool Worker::is_caller() const { return pool_.is_caller(); }

size_t thread_limit(const RunOptions& options) {
  constexpr int kMaxThreads = 1024;  // More than any machine that OpenMP serves well.
  if (options.n_threads < 0)
    throw InvalidInput(message("n_threads is ", options.n_threads, ", but cannot be negative"));
  if (!has_openmp()) return 1;
  return std::min(options.n_threads ? options.n_threads : default_thread_count(), kMaxThreads);
}

void run_tasks(size_t n_tasks, size_t max_threads, double cycles, const RunOptions& options,
               const std::function<void(Worker&)>& work) {
  constexpr double kCyclesPerThread = 2e5;  // About the cost of waking a thread.
  const auto n_threads = static_cast<int>(
      std::min<double>(std::min(thread_limit(options), max_threads), cycles / kCyclesPerThread));
  if (n_tasks == 0) return;

  TaskPool pool(n_tasks, options);
  const auto body = [&] {
    pool.guard([&] {
      Worker worker(pool);
      work(worker);
      // The caller stays able to report and cancel until the others have finished.
      if (pool.is_caller()) worker.wait_until([&] { return pool.n_done == n_tasks; });
    });
  };
  n_threads > 1 ? run_on_threads(n_threads, body) : body();
  if (pool.error) std::rethrow_exception(pool.error);
}

void run_alone(const RunOptions& options, const std::function<void(Worker&)>& work) {
  TaskPool pool(1, options);
  Worker worker(pool);
  work(worker);
}

}  // namespace vecshap
