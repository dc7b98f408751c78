// The only vector types and intrinsics. Compiled once per instruction set, in its own namespace.
#pragma once

#if defined(__AVX2__)
#include <immintrin.h>
#endif

#include <utility>

#include "kernels/table.hpp"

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
using Words = Vector<std::uint64_t>;

constexpr int kLanes = VectorOf<double>::kSize;
constexpr int kTileVectors = kTileRows / kLanes;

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
VECSHAP_INLINE Vec splat(double x) { return x - Vec{}; }

template <typename T>
VECSHAP_INLINE T least(T a, T b) {
  return a < b ? a : b;
}

#if defined(__AVX512F__)

using Mask = __mmask8;

VECSHAP_INLINE Mask low_lanes(unsigned bits) { return static_cast<Mask>(bits); }

/// The i-th run of kLanes bits of a word.
template <typename Word>
VECSHAP_INLINE Mask lanes_at(const Word* word, int i) {
  return reinterpret_cast<const std::uint8_t*>(word)[i];
}

VECSHAP_INLINE Vec select(Mask mask, Vec yes, Vec no) {
  return _mm512_mask_blend_pd(mask, no, yes);
}
VECSHAP_INLINE Vec keep(Mask mask, Vec x) { return _mm512_maskz_mov_pd(mask, x); }
VECSHAP_INLINE Vec add_where(Mask mask, Vec sum, Vec x) {
  return _mm512_mask_add_pd(sum, mask, sum, x);
}
VECSHAP_INLINE Words select(Mask mask, Words yes, Words no) {
  return Words(_mm512_mask_blend_epi64(mask, __m512i(no), __m512i(yes)));
}
VECSHAP_INLINE bool any(Words x) { return _mm512_test_epi64_mask(__m512i(x), __m512i(x)) != 0; }

/// The rows of a tile whose key - shift, wrapping, is at most `limit`.
VECSHAP_INLINE RowBits at_most(const std::int32_t* keys, std::int32_t shift, std::int32_t limit) {
  __mmask16 halves[2];
  VECSHAP_UNROLLED(i, 2) {
    const __m512i x = _mm512_sub_epi32(__m512i(load(keys + 16 * i)), _mm512_set1_epi32(shift));
    halves[i] = _mm512_cmple_epi32_mask(x, _mm512_set1_epi32(limit));
  }
  return _mm512_kunpackw(halves[1], halves[0]);
}

VECSHAP_INLINE RowBits at_most(const std::int64_t* keys, std::int64_t shift, std::int64_t limit) {
  __mmask8 parts[4];
  VECSHAP_UNROLLED(i, 4) {
    const __m512i x = _mm512_sub_epi64(__m512i(load(keys + 8 * i)), _mm512_set1_epi64(shift));
    parts[i] = _mm512_cmple_epi64_mask(x, _mm512_set1_epi64(limit));
  }
  return _mm512_kunpackw(_mm512_kunpackb(parts[3], parts[2]), _mm512_kunpackb(parts[1], parts[0]));
}

/// The rows of a tile whose code is in a bitset.
VECSHAP_INLINE RowBits members(const std::int32_t* codes, const std::uint32_t* words,
                               std::uint32_t n_words) {
  __mmask16 halves[2];
  VECSHAP_UNROLLED(i, 2) {
    const auto code = Vector<std::uint32_t>(load(codes + 16 * i));
    const __m512i index = __m512i(code >> 5);
    const __mmask16 inside = _mm512_cmplt_epu32_mask(index, _mm512_set1_epi32(n_words));
    // A set that fits one register needs no gather.
    const __m512i word =
        n_words <= 16 ? _mm512_maskz_permutexvar_epi32(
                            inside, index, _mm512_maskz_loadu_epi32((1u << n_words) - 1, words))
                      : _mm512_mask_i32gather_epi32(__m512i{}, inside, index, words, 4);
    halves[i] = _mm512_test_epi32_mask(word, __m512i(1u << (code & 31)));
  }
  return _mm512_kunpackw(halves[1], halves[0]);
}

VECSHAP_INLINE Vector<Pattern> add_where(RowBits rows, Vector<Pattern> sum, Vector<Pattern> x) {
  return Vector<Pattern>(_mm512_mask_add_epi16(__m512i(sum), rows, __m512i(sum), __m512i(x)));
}

#else

using Mask = Words;

struct MaskTable {
  alignas(kVectorBytes) std::uint64_t lanes[1 << kLanes][kLanes] = {};
  constexpr MaskTable() {
    for (int bits = 0; bits < 1 << kLanes; ++bits)
      for (int i = 0; i < kLanes; ++i) lanes[bits][i] = bits >> i & 1 ? ~std::uint64_t{} : 0;
  }
};
constexpr MaskTable kMasks;

VECSHAP_INLINE Mask low_lanes(unsigned bits) { return load(kMasks.lanes[bits % (1 << kLanes)]); }

template <typename Word>
VECSHAP_INLINE Mask lanes_at(const Word* word, int i) {
  return low_lanes(*word >> i * kLanes);
}

VECSHAP_INLINE Words select(Mask mask, Words yes, Words no) { return no ^ (mask & (yes ^ no)); }
VECSHAP_INLINE Vec select(Mask mask, Vec yes, Vec no) {
  return Vec(select(mask, Words(yes), Words(no)));
}
VECSHAP_INLINE Vec keep(Mask mask, Vec x) { return Vec(mask & Words(x)); }
VECSHAP_INLINE Vec add_where(Mask mask, Vec sum, Vec x) { return sum + keep(mask, x); }

template <typename T>
VECSHAP_INLINE T union_of_lanes(Vector<T> x) {
  T bits = 0;
  VECSHAP_UNROLLED(i, VectorOf<T>::kSize) bits |= x[i];
  return bits;
}
VECSHAP_INLINE bool any(Words x) { return union_of_lanes<std::uint64_t>(x) != 0; }

/// 1, 2, 4, ...
template <typename T>
VECSHAP_INLINE Vector<T> lane_bits() {
  Vector<T> bits = {};
  VECSHAP_UNROLLED(i, VectorOf<T>::kSize) bits[i] = T{1} << i;
  return bits;
}

template <typename Key>
VECSHAP_INLINE RowBits at_most(const Key* keys, Key shift, Key limit) {
  using Unsigned = std::make_unsigned_t<Key>;
  constexpr int kSize = VectorOf<Key>::kSize;
  Vector<Unsigned> above = {};
  VECSHAP_UNROLLED(i, kTileRows / kSize) {
    const auto x = Vector<Key>(Vector<Unsigned>(load(keys + i * kSize)) - Unsigned(shift));
    above |= Vector<Unsigned>(x > limit) & (lane_bits<Unsigned>() << i * kSize);
  }
  return ~static_cast<RowBits>(union_of_lanes<Unsigned>(above));
}

VECSHAP_INLINE RowBits members(const std::int32_t* codes, const std::uint32_t* words,
                               std::uint32_t n_words) {
  RowBits rows = 0;
#if defined(__AVX2__)
  VECSHAP_UNROLLED(i, 4) {
    const auto code = Vector<std::uint32_t>(load(codes + 8 * i));
    const auto word = Vector<std::uint32_t>(
        _mm256_mask_i32gather_epi32(__m256i{}, reinterpret_cast<const int*>(words),
                                    __m256i(code >> 5), __m256i(code >> 5 < n_words), 4));
    rows |= static_cast<RowBits>(_mm256_movemask_ps(__m256(word << (~code & 31)))) << 8 * i;
  }
#else
  for (int row = 0; row < kTileRows; ++row) {
    const auto code = static_cast<std::uint32_t>(codes[row]);
    rows |= (code / 32 < n_words ? words[code / 32] >> code % 32 & 1 : 0) << row;
  }
#endif
  return rows;
}

VECSHAP_INLINE Vector<Pattern> add_where(RowBits rows, Vector<Pattern> sum, Vector<Pattern> x) {
  const Vector<Pattern> bits = lane_bits<Pattern>();
  return sum + (Vector<Pattern>((static_cast<Pattern>(rows) & bits) == bits) & x);
}

#endif

template <int N>
VECSHAP_INLINE double sum_of_lanes(typename VectorOf<double, N * sizeof(double)>::Type x) {
  if constexpr (N == 2) {
    return x[0] + x[1];
  } else {
    typename VectorOf<double, N / 2 * sizeof(double)>::Type low = {}, high = {};
    VECSHAP_UNROLLED(i, N / 2) {
      low[i] = x[i];
      high[i] = x[N / 2 + i];
    }
    return sum_of_lanes<N / 2>(low + high);
  }
}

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

/// The sums of one slot for the vector of rows that starts at `row`.
VECSHAP_INLINE Vec& sums_at(const Sums& sums, std::size_t row, std::size_t slot) {
  return *reinterpret_cast<Vec*>(sums.data + row / kTileRows * sums.tile_stride + slot * kTileRows +
                                 row % kTileRows);
}

}  // namespace vecshap::VECSHAP_TARGET
