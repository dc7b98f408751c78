#pragma once

#include <algorithm>
#include <atomic>
#include <mutex>
#include <vector>

#include "runtime/parallel.hpp"
#include "runtime/scratch.hpp"

namespace vecshap {

/// Totals the parts of a block into part 0, in index order whatever order they finish in. The sums
/// are cut into stripes, so that several threads can add at once.
class OrderedTotal {
 public:
  static constexpr size_t kStripeSums = 8192;

  OrderedTotal(size_t n_parts, size_t n_sums)
      : n_sums_(n_sums), parts_(n_parts), stripes_(n_sums / kStripeSums + 1) {}

  void submit(size_t index, Scratch<double> sums) {
    const std::lock_guard lock(mutex_);
    parts_[index].sums = std::move(sums);
    parts_[index].has_arrived = true;
    while (n_ready_ < parts_.size() && parts_[n_ready_].has_arrived) ++n_ready_;
  }

  /// Adds the ready parts, in each stripe that no other thread holds, and passes the buffer of each
  /// fully added part to `recycle`. Returns whether the total is complete.
  template <typename Recycle>
  bool add_ready_parts(Recycle&& recycle, Worker& worker) {
    for (Stripe& stripe : stripes_) {
      // Checked again after the release: a thread with a new part may have skipped this stripe.
      while (stripe.n_added < n_ready_ && !stripe.is_taken.exchange(true)) {
        for (; stripe.n_added < n_ready_; ++stripe.n_added) {
          Part& part = parts_[stripe.n_added];
          if (stripe.n_added > 0) add(part, (&stripe - stripes_.data()) * kStripeSums, worker);
          if (++part.n_stripes_added < stripes_.size()) continue;
          if (stripe.n_added > 0) recycle(std::move(part.sums));
          ++n_parts_added_;
        }
        stripe.is_taken = false;
      }
    }
    return n_parts_added_ == parts_.size();
  }

  Scratch<double>& sums() { return parts_[0].sums; }

 private:
  struct Part {
    Scratch<double> sums;
    bool has_arrived = false;
    std::atomic<size_t> n_stripes_added{0};
  };
  struct Stripe {
    std::atomic<bool> is_taken{false};
    std::atomic<size_t> n_added{0};
  };

  void add(const Part& part, size_t first, Worker& worker) {
    const size_t size = std::min(kStripeSums, n_sums_ - first);
    double* __restrict to = sums().data() + first;
    const double* __restrict from = part.sums.data() + first;
    for (size_t i = 0; i < size; ++i) to[i] += from[i];
    worker.spend(size);
  }

  const size_t n_sums_;
  std::vector<Part> parts_;
  std::vector<Stripe> stripes_;
  std::mutex mutex_;
  std::atomic<size_t> n_ready_{0};  ///< The parts before the first that has not arrived.
  std::atomic<size_t> n_parts_added_{0};
};

}  // namespace vecshap
