// What kernels include. No intrinsic appears outside this file and those it includes.
#pragma once

#include <utility>

#if defined(__AVX512F__)
#include "cpu/kernels/masks_avx512.hpp"
#else
#include "cpu/kernels/masks_portable.hpp"
#endif

namespace vecshap::VECSHAP_TARGET {

/// Exchanges the blocks of `Width` lanes that lie off the diagonal of two vectors.
template <int Width, int... Lane>
VECSHAP_INLINE void exchange(Vec& a, Vec& b, std::integer_sequence<int, Lane...>) {
#if defined(__clang__)
  const Vec low = __builtin_shufflevector(a, b, (Lane & Width ? kLanes + Lane - Width : Lane)...);
  b = __builtin_shufflevector(a, b, (Lane & Width ? kLanes + Lane : Lane + Width)...);
#else
  const Vec low = __builtin_shuffle(a, b, Words{(Lane & Width ? kLanes + Lane - Width : Lane)...});
  b = __builtin_shuffle(a, b, Words{(Lane & Width ? kLanes + Lane : Lane + Width)...});
#endif
  a = low;
}

/// Transposes kLanes vectors in place.
template <int Width = 1>
VECSHAP_INLINE void transpose(Vec* vectors) {
  if constexpr (Width < kLanes) {
    VECSHAP_UNROLLED(i, kLanes) {
      if (!(i & Width))
        exchange<Width>(vectors[i], vectors[i + Width], std::make_integer_sequence<int, kLanes>{});
    }
    transpose<2 * Width>(vectors);
  }
}

/// The sums of one slot, from `row` on.
VECSHAP_INLINE double* sums_at(const Sums& sums, size_t row, size_t slot) {
  return sums.data + row / kTileRows * sums.tile_stride + slot * sums.slot_stride + row % kTileRows;
}

VECSHAP_INLINE void add_to(double* sums, Vec x) { *reinterpret_cast<Vec*>(sums) += x; }
VECSHAP_INLINE void add_to(double* sums, Vector<float> x) {
  VectorOf<float, kVectorBytes / 2>::Type halves[2];
  __builtin_memcpy(halves, &x, sizeof x);
  VECSHAP_UNROLLED(i, 2) {
    // GCC 12 would convert these through memory.
#if defined(__AVX512F__)
    add_to(sums + i * kLanes, Vec(_mm512_maskz_cvtps_pd(0xff, halves[i])));
#elif defined(__AVX2__)
    add_to(sums + i * kLanes, Vec(_mm256_cvtps_pd(halves[i])));
#else
    add_to(sums + i * kLanes, __builtin_convertvector(halves[i], Vec));
#endif
  }
}

}  // namespace vecshap::VECSHAP_TARGET
