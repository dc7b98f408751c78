// Operations on chosen lanes, with mask registers. masks_portable.hpp has the same ones.
#pragma once

#include "cpu/kernels/vectors.hpp"

namespace vecshap::VECSHAP_TARGET {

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
VECSHAP_INLINE Mask flagged_lanes(const uint8_t* flags) {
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
VECSHAP_INLINE RowBits at_most(const int32_t* keys, int32_t shift, int32_t limit) {
  __mmask16 halves[2];
  VECSHAP_UNROLLED(i, 2) {
    const __m512i x = _mm512_sub_epi32(__m512i(load(keys + 16 * i)), _mm512_set1_epi32(shift));
    halves[i] = _mm512_cmple_epi32_mask(x, _mm512_set1_epi32(limit));
  }
  return _mm512_kunpackw(halves[1], halves[0]);
}

VECSHAP_INLINE RowBits at_most(const int64_t* keys, int64_t shift, int64_t limit) {
  __mmask8 parts[4];
  VECSHAP_UNROLLED(i, 4) {
    const __m512i x = _mm512_sub_epi64(__m512i(load(keys + 8 * i)), _mm512_set1_epi64(shift));
    parts[i] = _mm512_cmple_epi64_mask(x, _mm512_set1_epi64(limit));
  }
  return _mm512_kunpackw(_mm512_kunpackb(parts[3], parts[2]), _mm512_kunpackb(parts[1], parts[0]));
}

/// The rows of a tile whose code is in a bitset.
VECSHAP_INLINE RowBits members(const int32_t* codes, const uint32_t* words, uint32_t n_words) {
  __mmask16 halves[2];
  VECSHAP_UNROLLED(i, 2) {
    const auto code = Vector<uint32_t>(load(codes + 16 * i));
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

}  // namespace vecshap::VECSHAP_TARGET
