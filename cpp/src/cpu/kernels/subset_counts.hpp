// Counting the rows that satisfy each set of players, 64 rows to an instruction.
#pragma once

#include "cpu/kernels/simd.hpp"

namespace vecshap::VECSHAP_TARGET {

VECSHAP_INLINE uint64_t word_at(const RowBits* rows, size_t i) {
  uint64_t word;
  __builtin_memcpy(&word, rows + 2 * i, sizeof word);
  return word;
}

/// Ends the recursion, once so few bit rows are left that all their counts fit in registers.
template <int Bits>
VECSHAP_INLINE void count_subsets_unrolled(const uint64_t* rows, size_t n_words,
                                           const RowBits* const* bit_rows, int32_t* counts) {
  uint64_t totals[1 << Bits] = {};
  for (size_t w = 0; w < n_words; ++w) {
    uint64_t members[1 << Bits] = {rows[w]};
    VECSHAP_UNROLLED(bit, Bits) {
      VECSHAP_UNROLLED(set, 1 << bit)
      members[1 << bit | set] = members[set] & word_at(bit_rows[bit], w);
    }
    VECSHAP_UNROLLED(set, 1 << Bits) totals[set] += count_bits(members[set]);
  }
  VECSHAP_UNROLLED(set, 1 << Bits) counts[set] += totals[set];
}

void count_subsets_within(const uint64_t* rows, size_t n_words, const RowBits* const* bit_rows,
                          int n_bits, int32_t* counts) {
  for (; n_bits > 2; --n_bits) {
    uint64_t fewer[kMaxCountedRows / 64], any = 0;
    const RowBits* last = bit_rows[n_bits - 1];
    for (size_t w = 0; w < n_words; ++w) any |= fewer[w] = rows[w] & word_at(last, w);
    if (any)
      count_subsets_within(fewer, n_words, bit_rows, n_bits - 1, counts + (1 << (n_bits - 1)));
  }
  if (n_bits == 2) count_subsets_unrolled<2>(rows, n_words, bit_rows, counts);
  if (n_bits == 1) count_subsets_unrolled<1>(rows, n_words, bit_rows, counts);
  if (n_bits == 0) count_subsets_unrolled<0>(rows, n_words, bit_rows, counts);
}

void count_subsets(const RowBits* rows, size_t n_rows, const RowBits* const* bit_rows, int n_bits,
                   int32_t* counts) {
  const size_t n_words = (n_rows + 63) / 64;
  uint64_t words[kMaxCountedRows / 64];
  __builtin_memcpy(words, rows, n_words * sizeof *words);
  words[n_words - 1] &= ~uint64_t{} >> (64 * n_words - n_rows);
  count_subsets_within(words, n_words, bit_rows, n_bits, counts);
}

}  // namespace vecshap::VECSHAP_TARGET
