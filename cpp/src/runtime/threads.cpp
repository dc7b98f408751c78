#include "runtime/threads.hpp"

#if defined(_OPENMP)

#include <omp.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cctype>
#include <chrono>
#include <cmath>
#include <cstdlib>
#include <exception>
#include <fstream>
#include <mutex>
#include <sstream>
#include <string>
#include <thread>
#include <vector>

namespace vecshap {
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

#if defined(__linux__)
long own_thread_id() { return syscall(SYS_gettid); }
bool is_alive(long thread_id) { return syscall(SYS_tgkill, getpid(), thread_id, 0) == 0; }
#else
long own_thread_id() { return 0; }
bool is_alive(long) { return false; }
#endif

/// The bytes of stack that the environment asks OpenMP to give each thread, or 0.
size_t openmp_stack_size() {
  const char* given = std::getenv("OMP_STACKSIZE");
  if (!given) given = std::getenv("GOMP_STACKSIZE");
  size_t size = 0;
  char unit = 'K';
  std::istringstream(given ? given : "") >> size >> unit;
  const size_t power = std::string_view("BKMG").find(static_cast<char>(std::toupper(unit)));
  return power <= 3 ? size << 10 * power : 0;
}

const size_t kStackSize = openmp_stack_size();

/// The C library allocates a thread's record of exceptions at its first throw, and aborts if it
/// cannot. That throw may be a `bad_alloc`, so the record is allocated beforehand.
void prepare_to_throw() { [[maybe_unused]] volatile int count = std::uncaught_exceptions(); }

/// Up to `n_threads` threads outside OpenMP, with stacks like its own. None calls `body` before all
/// have started.
class PlainThreads {
 public:
  PlainThreads(int n_threads, const std::function<void()>& body) : body_(body) {
    constexpr size_t kSpareBytes = 32 << 20;  // Stacks must not take the last of the memory.
    threads_.reserve(n_threads);
    const std::lock_guard closed(gate_);
    void* spare = mmap(nullptr, kSpareBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
    if (spare == MAP_FAILED) return;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    if (kStackSize) pthread_attr_setstacksize(&attributes, kStackSize);
    for (pthread_t thread;
         size() < n_threads && pthread_create(&thread, &attributes, start, this) == 0;)
      threads_.push_back(thread);
    pthread_attr_destroy(&attributes);
    munmap(spare, kSpareBytes);
  }
  ~PlainThreads() {
    for (const pthread_t thread : threads_) pthread_join(thread, nullptr);
  }

  int size() const { return static_cast<int>(threads_.size()); }

 private:
  static void* start(void* address) {
    PlainThreads& self = *static_cast<PlainThreads*>(address);
    {
      const std::lock_guard passed(self.gate_);
    }
    self.body_();
    return nullptr;
  }

  const std::function<void()>& body_;
  std::mutex gate_;
  std::vector<pthread_t> threads_;
};

/// How many of `wanted` more threads the system can start now, with one to spare.
int room_for_threads(int wanted) {
  using Clock = std::chrono::steady_clock;
  std::vector<long> ids(wanted + 1);
  std::atomic<int> n_started{0};
  PlainThreads(wanted + 1, [&] { ids[n_started++] = own_thread_id(); });
  // A joined thread still counts against the limits until the kernel has removed it.
  const auto deadline = Clock::now() + std::chrono::milliseconds(50);
  const auto is_gone = [&](long id) {
    while (is_alive(id) && Clock::now() < deadline) std::this_thread::yield();
    return !is_alive(id);
  };
  const auto n_gone = std::count_if(ids.begin(), ids.begin() + n_started, is_gone);
  return std::max(static_cast<int>(n_gone) - 1, 0);
}

/// The threads that OpenMP keeps from a calling thread's last parallel region.
struct KeptTeam {
  int size = 1;
  long last_member = 0;  ///< It ends if another library's region has since shrunk the team.
};

// OpenMP ends the process if it cannot start a thread, so a team grows only by as many as a trial
// has just started. A team that is large enough already needs no trial.
void run_on_team(int n_threads, const std::function<void()>& body) {
  static std::mutex growth;
  thread_local KeptTeam kept;
  const int n_kept = kept.size > 1 && is_alive(kept.last_member) ? kept.size : 1;
  std::unique_lock growing(growth, std::defer_lock);
  if (n_threads > n_kept) {
    growing.lock();
    n_threads = n_kept + room_for_threads(n_threads - n_kept);
  }
  KeptTeam team;
#pragma omp parallel num_threads(n_threads)
  {
    if (omp_get_thread_num() == 0 && growing) growing.unlock();
    if (omp_get_thread_num() + 1 == omp_get_num_threads())
      team = {omp_get_num_threads(), own_thread_id()};
    body();
  }
  kept = team;
}

}  // namespace

bool has_openmp() { return true; }

int default_thread_count() {
  if (omp_in_parallel()) return 1;
  static const int quota = cpu_quota();
  const int n_threads = omp_get_max_threads();
  return quota && !std::getenv("OMP_NUM_THREADS") ? std::min(n_threads, quota) : n_threads;
}

void run_on_threads(int n_threads, const std::function<void()>& body) {
  const std::function<void()> prepared = [&] {
    prepare_to_throw();
    body();
  };
  if (omp_get_active_level() >= omp_get_max_active_levels()) return prepared();
  n_threads = std::min(n_threads, omp_get_thread_limit());
  // OpenMP keeps no team for a nested region. The team that it kept before a fork is gone, and
  // using it would hang.
  if (!is_forked_child && omp_get_level() == 0) return run_on_team(n_threads, prepared);
  const PlainThreads others(n_threads - 1, prepared);
  prepared();
}

}  // namespace vecshap

#else

bool vecshap::has_openmp() { return false; }
int vecshap::default_thread_count() { return 1; }
void vecshap::run_on_threads(int, const std::function<void()>& body) { body(); }

#endif
