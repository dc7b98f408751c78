#pragma once

#include <algorithm>
#include <memory>
#include <new>

#include "runtime/huge_pages.hpp"

namespace vecshap {

constexpr size_t divide_up(size_t n, size_t by) { return (n + by - 1) / by; }

/// Uninitialised memory, aligned to a cache line, which suits any vector.
template <typename T>
class Scratch {
 public:
  /// Room for `size` elements. Growing discards the contents.
  T* reserve(size_t size) {
    if (!data_ || size > capacity_) {
      data_.reset();
      capacity_ = std::max(size, capacity_ + capacity_ / 2);
      data_.reset(static_cast<T*>(::operator new(capacity_ * sizeof(T), kAlignment)));
      prefer_huge_pages(data(), capacity_ * sizeof(T));
    }
    return data();
  }
  T* zeroed(size_t size) {
    std::fill_n(reserve(size), size, T{});
    return data();
  }
  T* data() const { return data_.get(); }

 private:
  static constexpr std::align_val_t kAlignment{64};
  struct Free {
    void operator()(T* data) const { ::operator delete(data, kAlignment); }
  };
  std::unique_ptr<T, Free> data_;
  size_t capacity_ = 0;
};

}  // namespace vecshap
