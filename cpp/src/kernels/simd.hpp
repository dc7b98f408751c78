// What kernels include. No intrinsic appears outside this file and those it includes.
#pragma once

#if defined(__AVX512F__)
#include "kernels/masks_avx512.hpp"
#else
#include "kernels/masks_portable.hpp"
#endif

namespace vecshap::VECSHAP_TARGET {

/// Exchanges the blocks of `Width` lanes that lie off the diagonal of two vectors.
template <typename Real, int Width, int... Lane>
VECSHAP_INLINE void exchange(Entry<Real>& a, Entry<Real>& b, std::integer_sequence<int, Lane...>) {
  constexpr int kSize = kSlotsOf<Real>;
#if defined(__clang__)
  const auto low = __builtin_shufflevector(a, b, (Lane & Width ? kSize + Lane - Width : Lane)...);
  b = __builtin_shufflevector(a, b, (Lane & Width ? kSize + Lane : Lane + Width)...);
#else
  using Order = Entry<BitsOf<Real> >;
  const auto low = __builtin_shuffle(a, b, Order{(Lane & Width ? kSize + Lane - Width : Lane)...});
  b = __builtin_shuffle(a, b, Order{(Lane & Width ? kSize + Lane : Lane + Width)...});
#endif
  a = low;
}

/// Transposes a square of entries in place.
template <typename Real = double, int Width = 1>
VECSHAP_INLINE void transpose(Entry<Real>* entries) {
  constexpr int kSize = kSlotsOf<Real>;
  if constexpr (Width < kSize) {
    VECSHAP_UNROLLED(i, kSize) {
      if (!(i & Width))
        exchange<Real, Width>(entries[i], entries[i + Width],
                              std::make_integer_sequence<int, kSize>{});
    }
    transpose<Real, 2 * Width>(entries);
  }
}

/// The sums of one slot, from `row` on.
VECSHAP_INLINE double* sums_at(const Sums& sums, std::size_t row, std::size_t slot) {
  return sums.data + row / kTileRows * sums.tile_stride + slot * sums.slot_stride + row % kTileRows;
}

VECSHAP_INLINE void add_to(double* sums, Vec x) { *reinterpret_cast<Vec*>(sums) += x; }
VECSHAP_INLINE void add_to(double* sums, HalfFloats x) {
  // GCC 12 would convert these through memory.
#if defined(__AVX512F__)
  add_to(sums, Vec(_mm512_maskz_cvtps_pd(0xff, x)));
#elif defined(__AVX2__)
  add_to(sums, Vec(_mm256_cvtps_pd(x)));
#else
  add_to(sums, __builtin_convertvector(x, Vec));
#endif
}
VECSHAP_INLINE void add_to(double* sums, Vector<float> x) {
  HalfFloats halves[2];
  __builtin_memcpy(halves, &x, sizeof x);
  add_to(sums, halves[0]);
  add_to(sums + kLanes, halves[1]);
}

}  // namespace vecshap::VECSHAP_TARGET
