// The operations of masks_avx512.hpp for AVX2, SSE2 and NEON, whose masks are vectors.
#pragma once

#include "cpu/kernels/vectors.hpp"

namespace vecshap::VECSHAP_TARGET {

template <typename Real>
using MaskOf = Vector<BitsOf<Real>>;
using Mask = MaskOf<double>;

template <typename Bits>
struct MaskTable {
  static constexpr int kSize = kLanesOf<Bits>;
  alignas(kVectorBytes) Bits lanes[1 << kSize][kSize] = {};
  constexpr MaskTable() {
    for (int bits = 0; bits < 1 << kSize; ++bits)
      for (int i = 0; i < kSize; ++i) lanes[bits][i] = bits >> i & 1 ? ~Bits{} : 0;
  }
};
template <typename Bits>
constexpr MaskTable<Bits> kMasks;

template <typename Real = double>
VECSHAP_INLINE MaskOf<Real> low_lanes(unsigned bits) {
  return load(kMasks<BitsOf<Real>>.lanes[bits % (1 << kLanesOf<Real>)]);
}

template <typename Real = double, typename Word>
VECSHAP_INLINE MaskOf<Real> lanes_at(const Word* word, int i) {
  return low_lanes<Real>(*word >> i * kLanesOf<Real>);
}

template <typename M, typename V>
VECSHAP_INLINE V select(M mask, V yes, V no) {
  return V(M(no) ^ (mask & (M(yes) ^ M(no))));
}
template <typename M, typename V>
VECSHAP_INLINE V keep(M mask, V x) {
  return V(mask & M(x));
}
VECSHAP_INLINE Vec add_where(Mask mask, Vec sum, Vec x) { return sum + keep(mask, x); }

VECSHAP_INLINE Mask flagged_lanes(const uint8_t* flags) {
#if defined(__AVX2__)
  int32_t four;
  __builtin_memcpy(&four, flags, sizeof four);
  return -Mask(_mm256_cvtepu8_epi64(_mm_cvtsi32_si128(four)));
#else
  return low_lanes(flags[0] + 2 * flags[1]);
#endif
}

#if defined(__AVX2__)

/// For each choice of lanes, the shuffles that pack and unpack them, as 32-bit indexes.
struct PackingTable {
  alignas(kVectorBytes) int32_t pack[16][8] = {}, unpack[16][8] = {};
  constexpr PackingTable() {
    for (int lanes = 0; lanes < 16; ++lanes) {
      for (int half = 0, n = 0; half < 8; ++half) {
        if (!(lanes >> half / 2 & 1)) continue;
        pack[lanes][n] = half;
        unpack[lanes][half] = n++;
      }
    }
  }
};
constexpr PackingTable kPacking;

VECSHAP_INLINE Vec pack(unsigned lanes, Vec x) {
  return Vec(_mm256_permutevar8x32_ps(__m256(x), __m256i(load(kPacking.pack[lanes]))));
}
VECSHAP_INLINE Vec unpack(unsigned lanes, Vec packed, Vec others) {
  const __m256 spread =
      _mm256_permutevar8x32_ps(__m256(packed), __m256i(load(kPacking.unpack[lanes])));
  return select(low_lanes(lanes), Vec(spread), others);
}

#else

VECSHAP_INLINE Vec pack(unsigned lanes, Vec x) {
  return select(low_lanes(lanes | 2), x, splat(x[1]));
}
VECSHAP_INLINE Vec unpack(unsigned lanes, Vec packed, Vec others) {
  return select(low_lanes(lanes), select(low_lanes(lanes << 1), packed, splat(packed[0])), others);
}

#endif

template <typename T>
VECSHAP_INLINE T union_of_lanes(Vector<T> x) {
  T bits = 0;
  VECSHAP_UNROLLED(i, VectorOf<T>::kSize) bits |= x[i];
  return bits;
}
VECSHAP_INLINE bool any(Words x) { return union_of_lanes<uint64_t>(x) != 0; }

/// 1, 2, 4, ...
template <typename T>
VECSHAP_INLINE Vector<T> lane_bits() {
  Vector<T> bits = {};
  VECSHAP_UNROLLED(i, VectorOf<T>::kSize) bits[i] = T{1} << i;
  return bits;
}

/// One bit for each lane of four comparisons.
template <typename Key>
VECSHAP_INLINE RowBits true_lanes(const Vector<Key>* x) {
  using Unsigned = std::make_unsigned_t<Key>;
  Vector<Unsigned> bits = {};
  VECSHAP_UNROLLED(i, 4)
  bits |= Vector<Unsigned>(x[i]) & (lane_bits<Unsigned>() << i * kLanesOf<Key>);
  return static_cast<RowBits>(union_of_lanes<Unsigned>(bits));
}

#if defined(__SSE2__)
template <>
VECSHAP_INLINE RowBits true_lanes<int32_t>(const Vector<int32_t>* x) {
#if defined(__AVX2__)
  const __m256i bytes = _mm256_packs_epi16(_mm256_packs_epi32(__m256i(x[0]), __m256i(x[1])),
                                           _mm256_packs_epi32(__m256i(x[2]), __m256i(x[3])));
  return _mm256_movemask_epi8(
      _mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7)));
#else
  return _mm_movemask_epi8(_mm_packs_epi16(_mm_packs_epi32(__m128i(x[0]), __m128i(x[1])),
                                           _mm_packs_epi32(__m128i(x[2]), __m128i(x[3]))));
#endif
}
#endif

template <typename Key>
VECSHAP_INLINE RowBits at_most(const Key* keys, Key shift, Key limit) {
  using Unsigned = std::make_unsigned_t<Key>;
  constexpr int kSize = kLanesOf<Key>;
  RowBits above = 0;
  VECSHAP_UNROLLED(run, kTileRows / kSize / 4) {
    Vector<Key> compared[4];
    VECSHAP_UNROLLED(i, 4) {
      const auto x = Vector<Unsigned>(load(keys + (4 * run + i) * kSize)) - Unsigned(shift);
      compared[i] = Vector<Key>(x) > limit;
    }
    above |= true_lanes<Key>(compared) << 4 * run * kSize;
  }
  return ~above;
}

VECSHAP_INLINE RowBits members(const int32_t* codes, const uint32_t* words, uint32_t n_words) {
  RowBits rows = 0;
#if defined(__AVX2__)
  VECSHAP_UNROLLED(i, 4) {
    const auto code = Vector<uint32_t>(load(codes + 8 * i));
    const auto word = Vector<uint32_t>(
        _mm256_mask_i32gather_epi32(__m256i{}, reinterpret_cast<const int*>(words),
                                    __m256i(code >> 5), __m256i(code >> 5 < n_words), 4));
    rows |= static_cast<RowBits>(_mm256_movemask_ps(__m256(word << (~code & 31)))) << 8 * i;
  }
#else
  for (int row = 0; row < kTileRows; ++row) {
    rows |= RowBits{is_member(codes[row], words, n_words)} << row;
  }
#endif
  return rows;
}

VECSHAP_INLINE Vector<Pattern> add_where(RowBits rows, Vector<Pattern> sum, Vector<Pattern> x) {
  const Vector<Pattern> bits = lane_bits<Pattern>();
  return sum + (Vector<Pattern>((static_cast<Pattern>(rows) & bits) == bits) & x);
}

}  // namespace vecshap::VECSHAP_TARGET
