// Filling and reading tables from a row's pattern to its contributions, with slots in the lanes.
#pragma once

#include "cpu/kernels/simd.hpp"

namespace vecshap::VECSHAP_TARGET {

VECSHAP_INLINE void gather_tile(const RowBits* const* bit_rows, int n_bits, size_t tile,
                                Pattern unit, Pattern* out) {
  constexpr int kSize = VectorOf<Pattern>::kSize, kParts = kTileRows / kSize;
  Vector<Pattern> patterns[kParts] = {}, bit = Vector<Pattern>{} + unit;
  for (int i = 0; i < n_bits; ++i, bit += bit) {
    const RowBits rows = bit_rows[i][tile];
    VECSHAP_UNROLLED(part, kParts) {
      patterns[part] = add_where(rows >> part * kSize, patterns[part], bit);
    }
  }
  VECSHAP_UNROLLED(part, kParts) store(out + part * kSize, patterns[part]);
}

template <int Bits = 0>
void gather_patterns(const RowBits* const* shared_rows, int n_bits, size_t n_tiles, Pattern unit,
                     Pattern* out) {
  if constexpr (Bits < kPatternBits) {
    if (n_bits > Bits) return gather_patterns<Bits + 1>(shared_rows, n_bits, n_tiles, unit, out);
  }
  const RowBits* bit_rows[Bits + 1];
  VECSHAP_UNROLLED(i, Bits) bit_rows[i] = shared_rows[i];
  for (size_t tile = 0; tile < n_tiles; ++tile)
    gather_tile(bit_rows, Bits, tile, unit, out + tile * kTileRows);
}

template <bool WithPairs>
VECSHAP_INLINE void add_terms(const LeafTermsJob job) {
  // For each coalition: its size, then the lanes whose first and second players it holds.
  uint32_t summaries[1 << kMaxTableBits];
  summaries[0] = 0;
  for (int player = 0; player < job.n_players; ++player) {
    const uint32_t joined = 1 | job.first_lanes[player] << 8 | job.second_lanes[player] << 16;
    for (int i = 0; i < 1 << player; ++i) summaries[(1 << player) + i] = summaries[i] + joined;
  }
  Vec* table = reinterpret_cast<Vec*>(job.table);
  const Vec signs[2] = {keep(low_lanes(job.value_lanes | job.pair_lanes), splat(1)), -signs[0]};
  for (size_t i = 0; i < job.n_terms; ++i) {
    const uint32_t term = job.terms[i], coalition = term >> 16, summary = summaries[coalition];
    const int size = summary & 0xff;
    const unsigned first = summary >> 8, second = summary >> 16;
    Vec weight = select(low_lanes(first), splat(job.value_weights[size - 1]),
                        -splat(job.value_weights[size]));
    if constexpr (WithPairs) {
      const double* by_size = job.pair_weights + size;
      const Vec pair = select(low_lanes(first & second), splat(by_size[-2]),
                              select(low_lanes(first | second), splat(-by_size[-1]),  //
                                     splat(by_size[0])));
      weight = select(low_lanes(job.pair_lanes), pair, weight);
    }
    table[term & 0x7fff] += weight * (signs[term >> 15 & 1] * job.shares[coalition]);
  }
}

void add_leaf_terms(const LeafTermsJob& job) {
  job.pair_lanes ? add_terms<true>(job) : add_terms<false>(job);
}

/// Sums subsets over `Bits` bits of the index at once, starting at the bit of value `stride`.
template <int Bits>
void sum_subsets_over(Vec* table, size_t size, size_t stride) {
  for (size_t high = 0; high < size; high += stride << Bits) {
    for (Vec *entry = table + high, *end = entry + stride; entry < end; ++entry) {
      Vec entries[1 << Bits];
      VECSHAP_UNROLLED(i, 1 << Bits) entries[i] = entry[i * stride];
      VECSHAP_UNROLLED(bit, Bits) {
        VECSHAP_UNROLLED(i, 1 << Bits) {
          if (i >> bit & 1) entries[i] += entries[i ^ 1 << bit];
        }
      }
      VECSHAP_UNROLLED(i, (1 << Bits) - 1) entry[(i + 1) * stride] = entries[i + 1];
    }
  }
}

void sum_subsets(double* entries, int n_bits) {
  Vec* table = reinterpret_cast<Vec*>(entries);
  const size_t size = size_t{1} << n_bits;
  int done = 0;
  // Only the first pass is this wide: sixteen far-apart entries would share a cache set.
  if (n_bits >= 4) sum_subsets_over<4>(table, size, 1), done = 4;
  for (; done + 3 <= n_bits; done += 3) sum_subsets_over<3>(table, size, 1 << done);
  if (n_bits - done == 2) sum_subsets_over<2>(table, size, 1 << done);
  if (n_bits - done == 1) sum_subsets_over<1>(table, size, 1 << done);
}

void add_lookups(const Lookup* lookups, size_t n_lookups, const int32_t* slots, int n_slots,
                 size_t n_rows, const Sums& shared_sums) {
  constexpr int kRows = kLanes == 8 ? 16 : 8;
  const Sums sums = shared_sums;
  for (size_t first = 0; first < n_rows; first += kRows) {
    Vec totals[kRows] = {};
    for (size_t i = 0; i < n_lookups; ++i) {
      const double* table = lookups[i].table;
      // Loads are the bottleneck, so four offsets come in one.
      VECSHAP_UNROLLED(group, kRows / 4) {
        uint64_t offsets;
        __builtin_memcpy(&offsets, lookups[i].offsets + first + 4 * group, sizeof offsets);
        VECSHAP_UNROLLED(row, 4) {
          const auto offset = static_cast<Pattern>(offsets >> kPatternBits * row);
          totals[4 * group + row] += *reinterpret_cast<const Vec*>(table + offset);
        }
      }
    }
    VECSHAP_UNROLLED(part, kRows / kLanes) {
      if (first + part * kLanes >= n_rows) return;
      transpose(totals + part * kLanes);
      VECSHAP_UNROLLED(lane, kLanes) {
        if (lane < n_slots)
          add_to(sums_at(sums, first, slots[lane]) + part * kLanes, totals[part * kLanes + lane]);
      }
    }
  }
}

}  // namespace vecshap::VECSHAP_TARGET
