// Which way rows go. Prediction and every explanation take that from `route_condition`.
#pragma once

#include "kernels/simd.hpp"

namespace vecshap::VECSHAP_TARGET {

template <typename Key>
VECSHAP_INLINE void route_numbers(const Key* keys, Key shift, Key limit, std::size_t n_tiles,
                                  RowBits* out) {
  for (std::size_t tile = 0; tile < n_tiles; ++tile)
    out[tile] = at_most(keys + tile * kTileRows, shift, limit);
}

VECSHAP_INLINE void route_condition(const Channels& channels, const Condition& condition,
                                    std::size_t first_tile, std::size_t n_tiles, RowBits* out) {
  using std::int32_t, std::int64_t;
  const std::size_t start = condition.channel * channels.stride + first_tile * kTileRows;
  if (condition.categorical) {
    const int64_t* set = channels.set_offsets + condition.limit;
    const std::uint32_t* words = channels.set_words + set[0];
    const auto n_words = static_cast<std::uint32_t>(set[1] - set[0]);
    const RowBits missing_left = condition.missing_right ? 0 : ~RowBits{};
    for (std::size_t tile = 0; tile < n_tiles; ++tile) {
      const int32_t* codes = channels.codes + start + tile * kTileRows;
      out[tile] = members(codes, words, n_words) | (missing_left & at_most(codes, 0, INT32_MIN));
    }
  } else if (channels.wide_keys) {
    route_numbers<int64_t>(static_cast<const int64_t*>(channels.keys) + start,
                           condition.missing_right, condition.limit, n_tiles, out);
  } else {
    route_numbers<int32_t>(static_cast<const int32_t*>(channels.keys) + start,
                           condition.missing_right, static_cast<int32_t>(condition.limit), n_tiles,
                           out);
  }
}

void route(const Channels& shared_channels, const Condition* conditions, std::size_t n_conditions,
           std::size_t first_tile, std::size_t n_tiles, RowBits* out) {
  const Channels channels = shared_channels;
  if (n_tiles == 1) {
    for (std::size_t i = 0; i < n_conditions; ++i)
      route_condition(channels, conditions[i], first_tile, 1, out + i);
    return;
  }
  for (std::size_t i = 0; i < n_conditions; ++i)
    route_condition(channels, conditions[i], first_tile, n_tiles, out + i * n_tiles);
}

// No `__restrict` here: a split reads what earlier ones wrote, and Clang 14 takes the promise to
// hold between calls too.
VECSHAP_INLINE void follow_split(const Split& split, const RowBits* routed, std::size_t n_tiles,
                                 const RowBits* edges, RowBits* light, RowBits* heavy) {
  const RowBits* left = routed + split.literal / 2 * n_tiles;
  const RowBits flip = -static_cast<RowBits>(split.literal & 1);
  // Whether a player is new is too random to branch on, so a new one reads a row that it ignores.
  const bool is_new = split.previous_edge < 0;
  const RowBits all = -static_cast<RowBits>(is_new);
  const RowBits* above = is_new ? left : edges + split.previous_edge * n_tiles;
  for (std::size_t tile = 0; tile < n_tiles; ++tile) {
    const RowBits alive = above[tile] | all, to_light = left[tile] ^ flip;
    light[tile] = alive & to_light;
    heavy[tile] = alive & ~to_light;
  }
}

void follow_edges(const Split* splits, std::size_t n_splits, const RowBits* routed,
                  std::size_t n_tiles, RowBits* out) {
  if (n_tiles == 1) {
    for (std::size_t i = 0; i < n_splits; ++i)
      follow_split(splits[i], routed, 1, out, out + 2 * i, out + 2 * i + 1);
    return;
  }
  for (std::size_t i = 0; i < n_splits; ++i) {
    RowBits* light = out + 2 * i * n_tiles;
    follow_split(splits[i], routed, n_tiles, out, light, light + n_tiles);
  }
}

void find_leaves(const Channels& channels, const Condition* conditions, const Branch* branches,
                 std::int32_t root, std::size_t n_rows, std::int32_t* out) {
  struct Visit {
    std::int32_t node;
    RowBits rows;
  };
  for (std::size_t first = 0; first < n_rows; first += kTileRows) {
    // Waiting visits hold disjoint rows, so there are fewer of them than rows.
    Visit waiting[kTileRows + 1];
    waiting[0] = {root, ~RowBits{} >> (kTileRows - least<std::size_t>(kTileRows, n_rows - first))};
    for (int n_waiting = 1; n_waiting > 0;) {
      auto [node, rows] = waiting[--n_waiting];
      while (node >= 0) {
        RowBits left;
        route_condition(channels, conditions[node], first / kTileRows, 1, &left);
        left &= rows;
        waiting[n_waiting] = {branches[node].child[1], rows ^ left};
        n_waiting += (left != 0) & (left != rows);
        node = branches[node].child[left == 0];
        rows = left ? left : rows;
      }
      for (; rows; rows &= rows - 1) out[first + __builtin_ctz(rows)] = ~node;
    }
  }
}

}  // namespace vecshap::VECSHAP_TARGET
