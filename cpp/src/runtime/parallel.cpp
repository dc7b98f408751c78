#include "runtime/parallel.hpp"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cmath>
#include <cstdlib>
#include <exception>
#include <fstream>
#include <sstream>
#include <string>
#include <thread>

#if defined(_OPENMP)
#include <omp.h>
#endif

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

#if defined(_OPENMP)

namespace {

/// Whether this process was forked, and did not exec, before this library was loaded into it.
bool was_forked_earlier() {
  constexpr unsigned kForkedWithoutExec = 0x40;  // Linux's PF_FORKNOEXEC, in field 9 of `stat`.
  std::string line, skipped;
  std::getline(std::ifstream("/proc/self/stat"), line);
  std::istringstream fields(line.substr(line.rfind(')') + 1));
  for (int field = 3; field < 9; ++field) fields >> skipped;
  unsigned flags = 0;
  fields >> flags;
  return flags & kForkedWithoutExec;
}

std::atomic<bool> is_forked_child = was_forked_earlier();
[[maybe_unused]] const int kForkWatch =
    pthread_atfork(nullptr, nullptr, [] { is_forked_child = true; });

/// The container's CPU quota (cgroup v2, then v1), rounded up. 0 if there is none.
int cpu_quota() {
  double quota = 0, period = 0;
  if (!(std::ifstream("/sys/fs/cgroup/cpu.max") >> quota >> period)) {
    std::ifstream("/sys/fs/cgroup/cpu/cpu.cfs_quota_us") >> quota;
    std::ifstream("/sys/fs/cgroup/cpu/cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? static_cast<int>(std::ceil(quota / period)) : 0;
}

template <typename Body>
void run_on_threads(int n_threads, Body&& body) {
  const auto region = [&](int team_size) {
#pragma omp parallel num_threads(team_size)
    body();
  };
  if (!is_forked_child) return region(n_threads);
  // OpenMP keeps a team per thread, and the forking thread's team did not survive the fork:
  // using it would hang. A new thread gets a new team, and the caller works beside it.
  std::thread fresh(region, n_threads - 1);
  body();
  fresh.join();
}

}  // namespace

bool has_openmp() { return true; }

int default_thread_count() {
  if (omp_in_parallel()) return 1;
  static const int quota = cpu_quota();
  const int n_threads = omp_get_max_threads();
  return quota && !std::getenv("OMP_NUM_THREADS") ? std::min(n_threads, quota) : n_threads;
}

#else

template <typename Body>
static void run_on_threads(int, Body&& body) {
  body();
}

bool has_openmp() { return false; }
int default_thread_count() { return 1; }

#endif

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
