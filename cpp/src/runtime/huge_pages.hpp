#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <cstdint>
#include <vector>

namespace vecshap {

/// Applies `advice` to the whole pages within some memory.
inline void advise_pages(const void* data, std::size_t bytes, std::uintptr_t page, int advice) {
  const std::uintptr_t address = reinterpret_cast<std::uintptr_t>(data);
  const std::uintptr_t begin = (address + page - 1) & -page, end = (address + bytes) & -page;
  if (begin < end) ::madvise(reinterpret_cast<void*>(begin), end - begin, advice);
}

/// Asks for huge pages where the system has them. Touching fresh memory a small page at a time
/// would take longer than most of the work done on it.
inline void prefer_huge_pages([[maybe_unused]] const void* data,
                              [[maybe_unused]] std::size_t bytes) {
#if defined(MADV_HUGEPAGE)
  advise_pages(data, bytes, 2 << 20, MADV_HUGEPAGE);
#endif
}

template <typename T>
void reserve_large(std::vector<T>& vector, std::size_t size) {
  vector.reserve(size);
  prefer_huge_pages(vector.data(), size * sizeof(T));
}

/// Room that will all be written. Taking its pages at once costs far less than a fault for each.
template <typename T>
void reserve_to_fill(std::vector<T>& vector, std::size_t size) {
  reserve_large(vector, size);
#if defined(MADV_POPULATE_WRITE)
  constexpr std::uintptr_t kPage = 1 << 16;  // A multiple of any system's.
  advise_pages(vector.data(), size * sizeof(T), kPage, MADV_POPULATE_WRITE);
#endif
}

}  // namespace vecshap
