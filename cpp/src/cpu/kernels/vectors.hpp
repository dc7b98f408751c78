// Vector types, and the helpers that every instruction set shares.
#pragma once

#if defined(__SSE2__)
#include <immintrin.h>
#endif

#include <type_traits>

#include "cpu/kernels/interface.hpp"

#define VECSHAP_INLINE inline __attribute__((always_inline))
#define VECSHAP_UNROLLED(i, n) _Pragma("GCC unroll 32") for (int i = 0; i < (n); ++i)

namespace vecshap::VECSHAP_TARGET {

#if defined(__AVX512F__)
constexpr int kVectorBytes = 64;
#elif defined(__AVX2__)
constexpr int kVectorBytes = 32;
#else
constexpr int kVectorBytes = 16;
#endif

template <typename T, int Bytes = kVectorBytes>
struct VectorOf {
  typedef T Type __attribute__((vector_size(Bytes)));
  static constexpr int kSize = Bytes / sizeof(T);
};

template <typename T>
using Vector = typename VectorOf<T>::Type;
using Vec = Vector<double>;
using Words = Vector<uint64_t>;

template <typename T>
constexpr int kLanesOf = VectorOf<T>::kSize;
constexpr int kLanes = kLanesOf<double>;

/// The unsigned integer that is as wide as a number.
template <typename Real>
using BitsOf = std::conditional_t<sizeof(Real) == 4, uint32_t, uint64_t>;

template <typename T>
VECSHAP_INLINE Vector<T> load(const T* from) {
  Vector<T> vector;
  __builtin_memcpy(&vector, from, sizeof vector);
  return vector;
}

template <typename T>
VECSHAP_INLINE void store(T* to, Vector<T> vector) {
  __builtin_memcpy(to, &vector, sizeof vector);
}

// Subtracting zero, unlike adding it, is an identity that the compiler may drop.
template <typename Real = double>
VECSHAP_INLINE Vector<Real> splat(double x) {
  return static_cast<Real>(x) - Vector<Real>{};
}

template <typename T>
VECSHAP_INLINE T min_of(T a, T b) {
  return a < b ? a : b;
}

/// The range may run past the end of an array.
VECSHAP_INLINE void prefetch(const void* start, size_t n_bytes, size_t offset = 0) {
  for (size_t line = 0; line < n_bytes; line += 64)
    __builtin_prefetch(
        reinterpret_cast<void*>(reinterpret_cast<std::uintptr_t>(start) + offset + line), 0, 2);
}

VECSHAP_INLINE int count_bits(uint64_t x) {
#if defined(__SSE2__) && !defined(__POPCNT__)
  // The builtin would be a call.
  x -= x >> 1 & 0x5555555555555555;
  x = (x & 0x3333333333333333) + (x >> 2 & 0x3333333333333333);
  return ((x + (x >> 4)) & 0x0f0f0f0f0f0f0f0f) * 0x0101010101010101 >> 56;
#else
  return __builtin_popcountll(x);
#endif
}

VECSHAP_INLINE int count_lanes(unsigned lanes) {
  return kLanes == 2 ? lanes - lanes / 2 : count_bits(lanes);
}

VECSHAP_INLINE bool is_member(uint32_t code, const uint32_t* words, uint32_t n_words) {
  return code / 32 < n_words && words[code / 32] >> code % 32 & 1;
}

}  // namespace vecshap::VECSHAP_TARGET
