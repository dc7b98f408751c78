#pragma once

#include <unistd.h>

#include <atomic>
#include <chrono>
#include <memory>
#include <thread>

#include "runtime/parallel.hpp"

namespace vecshap {

/// A value made on first use, by whichever thread comes first. It uses no mutex, so that a waiting
/// thread can be cancelled, and a child forked during the making can make its own.
template <typename T>
class Lazy {
 public:
  ~Lazy() { delete value_.load(); }

  /// Null if it is not made yet.
  const T* find() const { return value_; }

  /// Keeps `made`, unless another thread was quicker. Returns what is kept.
  const T* offer(std::unique_ptr<T> made) const {
    const T* kept = nullptr;
    return value_.compare_exchange_strong(kept, made.get()) ? made.release() : kept;
  }

  /// Calls `make(worker)`, or waits for the thread that is calling it.
  template <typename Make>
  const T& get(const RunOptions& options, Make&& make) const {
    if (!value_) run_alone(options, [&](Worker& worker) { make_or_wait(make, worker); });
    return *value_;
  }

 private:
  template <typename Make>
  void make_or_wait(Make& make, Worker& worker) const {
    const pid_t process = ::getpid();
    while (making_process_.exchange(process) == process) {
      if (value_) return;
      std::this_thread::sleep_for(std::chrono::microseconds(100));
      worker.poll();
    }
    try {
      if (!value_) value_ = new T(make(worker));
    } catch (...) {
      making_process_ = 0;
      throw;
    }
  }

  mutable std::atomic<const T*> value_{nullptr};
  mutable std::atomic<pid_t> making_process_{0};
};

}  // namespace vecshap
