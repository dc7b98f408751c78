// The leaves that rows reach, found without a branch that depends on a row.
#pragma once

#include "cpu/kernels/routing.hpp"

namespace vecshap::VECSHAP_TARGET {

constexpr int kMaxSweptBranches = 400;

/// Takes every pair of a tree and a row down a level in turn, so that their loads overlap.
template <typename Key>
VECSHAP_INLINE void descend(const LeafSearch search, int32_t* out) {
  struct Descent {
    int32_t node;
    uint16_t row, place;
  };
  Descent descents[kMaxDescents];
  size_t n_left = 0;
  const auto arrive = [&](Descent descent) {
    out[descent.place] = ~descent.node;
    descents[n_left] = descent;
    const int32_t next = descent.node < 0 ? 0 : descent.node;
    __builtin_prefetch(search.conditions + next);
    __builtin_prefetch(search.branches + next);
    n_left += descent.node >= 0;
  };
  uint16_t place = 0;
  for (size_t tree = 0; tree < search.n_trees; ++tree)
    for (uint16_t row = 0; row < search.n_rows; ++row)
      arrive({search.trees[tree].root, row, place++});
  while (const size_t n = n_left) {
    n_left = 0;
    for (size_t i = 0; i < n; ++i) {
      Descent descent = descents[i];
      const bool left =
          goes_left<Key>(search.channels, search.conditions[descent.node], descent.row);
      descent.node = search.branches[descent.node].child[!left];
      arrive(descent);
    }
  }
}

/// Routes whole tiles through every branch of a small tree. Leaves are numbered from left to right,
/// so a row's leaf is the first plus the leaves of each left subtree that it skips.
template <int Tiles>
VECSHAP_INLINE void sweep(const LeafSearch search, const Tree tree, int32_t* out) {
  constexpr int kSize = kLanesOf<Pattern>, kParts = kTileRows / kSize;
  const size_t n_tiles = Tiles == 1 ? 1 : (search.n_rows + kTileRows - 1) / kTileRows;
  int32_t first_leaf = tree.root;
  while (first_leaf >= 0) first_leaf = search.branches[first_leaf].child[0];
  // Writes for leaves go to the dummy entry 0.
  RowBits reach[kMaxSweptBranches + 1][Tiles], left[Tiles] = {}, right[Tiles];
  int32_t leaf_from[kMaxSweptBranches + 1];
  for (RowBits& rows : reach[1]) rows = ~RowBits{};
  leaf_from[1] = ~first_leaf;
  Vector<Pattern> passed[Tiles * kParts] = {};
  for (int32_t i = 1, node = tree.root; i <= tree.n_branches; ++i, ++node) {
    route_condition(search.channels, search.conditions[node], 0, n_tiles, left);
    const auto [first, second] = search.branches[node].child;
    const int32_t on_left = second < 0 ? ~second - leaf_from[i] : second - node;
    const int32_t places[2] = {first < 0 ? 0 : i + 1, second < 0 ? 0 : i + on_left};
    for (int tile = 0; tile < Tiles; ++tile) right[tile] = reach[i][tile] & ~left[tile];
    for (int tile = 0; tile < Tiles; ++tile) left[tile] &= reach[i][tile];
    __builtin_memcpy(reach[places[0]], left, sizeof left);
    __builtin_memcpy(reach[places[1]], right, sizeof right);
    leaf_from[places[0]] = leaf_from[i];
    leaf_from[places[1]] = leaf_from[i] + on_left;
    const Vector<Pattern> step = Vector<Pattern>{} + static_cast<Pattern>(on_left);
    VECSHAP_UNROLLED(part, Tiles * kParts) {
      passed[part] = add_where(right[part / kParts] >> part % kParts * kSize, passed[part], step);
    }
  }
  Pattern offsets[Tiles * kTileRows];
  __builtin_memcpy(offsets, passed, sizeof offsets);
  for (size_t row = 0; row < search.n_rows; ++row) out[row] = ~first_leaf + offsets[row];
}

/// `limit` is the number of branches for 64-byte vectors, and is scaled down for narrower ones.
VECSHAP_INLINE bool are_small_enough_to_sweep(const LeafSearch& search, size_t limit) {
  for (size_t i = 0; i < search.n_trees; ++i)
    if (size_t(search.trees[i].n_branches) > limit * kVectorBytes / 64) return false;
  return true;
}

void find_leaves(const LeafSearch& search, int32_t* out) {
  const size_t n_rows = search.n_rows;
  if (n_rows > kTileRows) {
    if (search.n_trees == 1 && are_small_enough_to_sweep(search, kMaxSweptBranches))
      return sweep<kMaxDescents / kTileRows>(search, search.trees[0], out);
  } else if (n_rows > 2 && are_small_enough_to_sweep(search, 5 * n_rows)) {
    for (size_t i = 0; i < search.n_trees; ++i) sweep<1>(search, search.trees[i], out + i * n_rows);
    return;
  }
  search.channels.wide_keys ? descend<int64_t>(search, out) : descend<int32_t>(search, out);
}

}  // namespace vecshap::VECSHAP_TARGET
