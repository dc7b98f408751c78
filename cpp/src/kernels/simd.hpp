// The only vector types and intrinsics. Compiled once per instruction set, in its own namespace.
#pragma once

#if defined(__AVX2__)
#include <immintrin.h>
#endif

#include <type_traits>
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
using HalfFloats = VectorOf<float, kVectorBytes / 2>::Type;

template <typename T>
constexpr int kLanesOf = VectorOf<T>::kSize;
constexpr int kLanes = kLanesOf<double>;

/// An entry of a table. Few fragments have more than eight slots, so more lanes would be empty.
template <typename Real>
constexpr int kSlotsOf = kLanesOf<Real> < kMaxLanes ? kLanesOf<Real> : kMaxLanes;
template <typename Real>
using Entry = typename VectorOf<Real, kSlotsOf<Real> * sizeof(Real)>::Type;

/// The unsigned integer that is as wide as a number.
template <typename Real>
using BitsOf = std::conditional_t<sizeof(Real) == 4, std::uint32_t, std::uint64_t>;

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
VECSHAP_INLINE T least(T a, T b) {
  return a < b ? a : b;
}

/// Asks for memory that may lie past the end of an array.
VECSHAP_INLINE void prefetch(const void* start, std::size_t n_bytes, std::size_t offset = 0) {
  for (std::size_t line = 0; line < n_bytes; line += 64)
    __builtin_prefetch(
        reinterpret_cast<void*>(reinterpret_cast<std::uintptr_t>(start) + offset + line), 0, 2);
}

VECSHAP_INLINE int count_lanes(unsigned lanes) {
  return kLanes == 2 ? lanes - lanes / 2 : __builtin_popcount(lanes);
}

VECSHAP_INLINE bool is_member(std::uint32_t code, const std::uint32_t* words,
                              std::uint32_t n_words) {
  return code / 32 < n_words && words[code / 32] >> code % 32 & 1;
}

#if defined(__AVX512F__)

template <typename Real>
using MaskOf = std::conditional_t<sizeof(Real) == 4, __mmask16, __mmask8>;
using Mask = MaskOf<double>;

template <typename Real = double>
VECSHAP_INLINE MaskOf<Real> low_lanes(unsigned bits) {
  return static_cast<MaskOf<Real>>(bits);
}

/// The i-th run of a word's bits, each run as long as a vector.
template <typename Real = double, typename Word>
VECSHAP_INLINE MaskOf<Real> lanes_at(const Word* word, int i) {
  MaskOf<Real> mask;
  __builtin_memcpy(&mask, reinterpret_cast<const char*>(word) + i * sizeof mask, sizeof mask);
  return mask;
}

VECSHAP_INLINE Vec select(Mask mask, Vec yes, Vec no) {
  return _mm512_mask_blend_pd(mask, no, yes);
}
VECSHAP_INLINE Vector<float> select(MaskOf<float> mask, Vector<float> yes, Vector<float> no) {
  return _mm512_mask_blend_ps(mask, no, yes);
}
VECSHAP_INLINE Entry<float> select(MaskOf<float> mask, Entry<float> yes, Entry<float> no) {
  return _mm256_mask_blend_ps(mask, no, yes);
}
VECSHAP_INLINE Vec keep(Mask mask, Vec x) { return _mm512_maskz_mov_pd(mask, x); }
VECSHAP_INLINE Vector<float> keep(MaskOf<float> mask, Vector<float> x) {
  return _mm512_maskz_mov_ps(mask, x);
}
VECSHAP_INLINE Vec add_where(Mask mask, Vec sum, Vec x) {
  return _mm512_mask_add_pd(sum, mask, sum, x);
}
VECSHAP_INLINE Words select(Mask mask, Words yes, Words no) {
  return Words(_mm512_mask_blend_epi64(mask, __m512i(no), __m512i(yes)));
}
VECSHAP_INLINE bool any(Words x) { return _mm512_test_epi64_mask(__m512i(x), __m512i(x)) != 0; }

/// The lanes whose flag, which is 0 or 1, is set.
VECSHAP_INLINE Mask flagged_lanes(const std::uint8_t* flags) {
  const __m128i bytes = _mm_loadl_epi64(reinterpret_cast<const __m128i*>(flags));
  return _mm_test_epi8_mask(bytes, bytes);
}

/// Moves the chosen lanes to the front, in order. The rest hold anything.
VECSHAP_INLINE Vec pack(unsigned lanes, Vec x) { return _mm512_mask_compress_pd(x, lanes, x); }
/// Moves the front of `packed` to the chosen lanes of `others`.
VECSHAP_INLINE Vec unpack(unsigned lanes, Vec packed, Vec others) {
  return _mm512_mask_expand_pd(others, lanes, packed);
}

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

VECSHAP_INLINE Mask flagged_lanes(const std::uint8_t* flags) {
#if defined(__AVX2__)
  std::int32_t four;
  __builtin_memcpy(&four, flags, sizeof four);
  return -Mask(_mm256_cvtepu8_epi64(_mm_cvtsi32_si128(four)));
#else
  return low_lanes(flags[0] + 2 * flags[1]);
#endif
}

#if defined(__AVX2__)

/// For each choice of lanes, the shuffles that pack and unpack them, over halves of lanes.
struct PackingTable {
  alignas(kVectorBytes) std::int32_t pack[16][8] = {}, unpack[16][8] = {};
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
    rows |= RowBits{is_member(codes[row], words, n_words)} << row;
  }
#endif
  return rows;
}

VECSHAP_INLINE Vector<Pattern> add_where(RowBits rows, Vector<Pattern> sum, Vector<Pattern> x) {
  const Vector<Pattern> bits = lane_bits<Pattern>();
  return sum + (Vector<Pattern>((static_cast<Pattern>(rows) & bits) == bits) & x);
}

#endif

/// Exchanges the blocks of `Width` lanes that lie off the diagonal of two vectors.
template <typename Real, int Width, int... Lane>
VECSHAP_INLINE void exchange(Entry<Real>& a, Entry<Real>& b, std::integer_sequence<int, Lane...>) {
  constexpr int kSize = kSlotsOf<Real>;
#if defined(__clang__)
  const auto low = __builtin_shufflevector(a, b, (Lane & Width ? kSize + Lane - Width : Lane)...);
  b = __builtin_shufflevector(a, b, (Lane & Width ? kSize + Lane : Lane + Width)...);
#else
  using Order = Entry<BitsOf<Real>>;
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
