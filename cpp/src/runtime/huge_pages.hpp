#pragma once

#include <sys/mman.h>

#include <vector>

#include "runtime/integers.hpp"

namespace vecshap {

/// Asks for huge pages where the system has them. Touching fresh memory a small page at a time
/// would take longer than most of the work done on it.
inline void prefer_huge_pages([[maybe_unused]] const void* data, [[maybe_unused]] size_t bytes) {
#if defined(MADV_HUGEPAGE)
  constexpr std::uintptr_t kPage = 2 << 20;
  const std::uintptr_t address = reinterpret_cast<std::uintptr_t>(data);
  const std::uintptr_t begin = (address + kPage - 1) & -kPage, end = (address + bytes) & -kPage;
  if (begin < end) ::madvise(reinterpret_cast<void*>(begin), end - begin, MADV_HUGEPAGE);
#endif
}

template <typename T>
void reserve_large(std::vector<T>& vector, size_t size) {
  vector.reserve(size);
  prefer_huge_pages(vector.data(), size * sizeof(T));
}

}  // namespace vecshap
