// Interventional values of one leaf, row against background row. It needs no table, so it serves
// paths of any length, a few rows, and weights that differ for each pair of rows.
#pragma once

#include "cpu/kernels/pattern_tables.hpp"

namespace vecshap::VECSHAP_TARGET {

template <int NWords>
VECSHAP_INLINE bool match_rows(const LeafMatches leaf) {
  Words found = {};
  for (size_t first = 0; first < leaf.n_rows; first += kLanes) {
    const size_t tile = first / kTileRows, n_rows = min_of<size_t>(kLanes, leaf.n_rows - first);
    const Mask exists = low_lanes((1u << n_rows) - 1);
    Words matches[NWords], failures = {};
    VECSHAP_UNROLLED(w, NWords) matches[w] = select(exists, Words{} + leaf.in_chunk[w], Words{});
    for (size_t player = 0; player < leaf.n_players; ++player) {
      const Mask satisfied = lanes_at(leaf.row_bits[player] + tile, first % kTileRows / kLanes);
      const uint64_t* fails = leaf.background_fails + player * kChunkWords;
      VECSHAP_UNROLLED(w, NWords)
      matches[w] = select(satisfied, matches[w], matches[w] & ~fails[w]);
      failures = select(satisfied, failures, failures + 1);
    }
    VECSHAP_UNROLLED(w, NWords) {
      store(leaf.matches + first * kChunkWords + w * kLanes, matches[w]);
      found |= matches[w];
    }
    store(leaf.row_failures + first, Vector<int64_t>(failures));
  }
  return any(found);
}

VECSHAP_INLINE void list_background_failures(const LeafMatches& leaf) {
  const int n_rows = 64 * leaf.n_words;
  for (int row = 0; row < n_rows; ++row) leaf.background_failures[row] = 0;
  for (size_t first = 0; first < leaf.n_players; first += kPatternBits) {
    const int n_bits = min_of<size_t>(kPatternBits, leaf.n_players - first);
    RowBits tiles[kPatternBits][2 * kChunkWords];
    const RowBits* bit_rows[kPatternBits];
    __builtin_memcpy(tiles, leaf.background_fails + first * kChunkWords, n_bits * sizeof tiles[0]);
    for (int i = 0; i < kPatternBits; ++i) bit_rows[i] = tiles[i];
    Pattern* patterns = leaf.background_patterns + first / kPatternBits * kChunkRows;
    gather_patterns(bit_rows, n_bits, n_rows / kTileRows, 1, patterns);
    // A population count that vectorises on every instruction set.
    for (int row = 0; row < n_rows; ++row) {
      Pattern x = patterns[row];
      x -= x >> 1 & 0x5555;
      x = (x & 0x3333) + (x >> 2 & 0x3333);
      x = (x + (x >> 4)) & 0x0f0f;
      leaf.background_failures[row] += static_cast<Pattern>(x + (x >> 8)) & 0x1f;
    }
  }
}

bool find_matches(const LeafMatches& leaf) {
  const bool found = leaf.n_words == 1   ? match_rows<1>(leaf)
                     : leaf.n_words == 2 ? match_rows<2>(leaf)
                                         : match_rows<kChunkWords>(leaf);
  if (found) list_background_failures(leaf);
  return found;
}

/// Credits `Columns` vectors of players, from `first_player`, for one vector of rows.
template <int Columns>
VECSHAP_INLINE void credit_players(const LeafMatches& leaf, const MatchCredit& credit,
                                   size_t first_row, size_t first_player) {
  constexpr int kPerPattern = kPatternBits / kLanes;
  const uint64_t* matches = leaf.matches + first_row * kChunkWords;
  const Pattern* patterns = leaf.background_patterns + first_player / kPatternBits * kChunkRows;
  const int first_column = first_player % kPatternBits / kLanes;
  Vec gains[Columns][kLanes] = {}, losses = {};
  for (int lane = 0, n = min_of<size_t>(kLanes, leaf.n_rows - first_row); lane < n; ++lane) {
    const WeightRow* by_failures = credit.coalition_weights + leaf.row_failures[first_row + lane];
    const WeightRow to_gain = by_failures[0], to_lose = by_failures[-1];
    const double* weights = credit.weights + (first_row + lane) * credit.weights_stride;
    Vec gain[Columns] = {};
    double loss = 0;
    for (int w = 0; w < leaf.n_words; ++w) {
      for (uint64_t bits = matches[w * kLanes + lane]; bits; bits &= bits - 1) {
        const int background_row = 64 * w + __builtin_ctzll(bits);
        const int32_t failures = leaf.background_failures[background_row];
        const Vec share =
            splat(weights[background_row] * to_gain.weights[min_of(failures - 1, to_gain.last)]);
        loss += weights[background_row] * to_lose.weights[min_of(failures, to_lose.last)];
        VECSHAP_UNROLLED(c, Columns) {
          const Pattern* pattern = patterns + c / kPerPattern * kChunkRows + background_row;
          gain[c] = add_where(lanes_at(pattern, first_column + c % kPerPattern), gain[c], share);
        }
      }
    }
    VECSHAP_UNROLLED(c, Columns) gains[c][lane] = gain[c];
    losses[lane] = loss;
  }
  VECSHAP_UNROLLED(c, Columns) {
    transpose(gains[c]);
    VECSHAP_UNROLLED(lane, kLanes) {
      const size_t player = first_player + c * kLanes + lane;
      if (player >= leaf.n_players) return;
      const Mask satisfied =
          lanes_at(leaf.row_bits[player] + first_row / kTileRows, first_row % kTileRows / kLanes);
      add_to(sums_at(credit.sums, first_row, credit.slots[player]),
             select(satisfied, gains[c][lane], -losses) * credit.value);
    }
  }
}

void credit_matches(const LeafMatches& shared_leaf, const MatchCredit& shared_credit) {
  const LeafMatches leaf = shared_leaf;
  const MatchCredit credit = shared_credit;
  for (size_t first = 0; first < leaf.n_rows; first += kLanes) {
    Words found = {};
    for (int w = 0; w < leaf.n_words; ++w)
      found |= load(leaf.matches + first * kChunkWords + w * kLanes);
    if (!any(found)) continue;
    for (size_t player = 0; player < leaf.n_players; player += 4 * kLanes) {
      const size_t n_left = leaf.n_players - player;
      if (n_left <= kLanes) {
        credit_players<1>(leaf, credit, first, player);
      } else if (n_left <= 2 * kLanes) {
        credit_players<2>(leaf, credit, first, player);
      } else if (n_left <= 3 * kLanes) {
        credit_players<3>(leaf, credit, first, player);
      } else {
        credit_players<4>(leaf, credit, first, player);
      }
    }
  }
}

}  // namespace vecshap::VECSHAP_TARGET
