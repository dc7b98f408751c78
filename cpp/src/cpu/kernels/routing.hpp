// Which way rows go. Prediction and every explanation take that from `route_condition`, for tiles
// of rows, or from `goes_left`, which is the same for one row.
#pragma once

#include "cpu/kernels/simd.hpp"

namespace vecshap::VECSHAP_TARGET {

template <typename Key>
VECSHAP_INLINE void route_numbers(const Key* keys, Key shift, Key limit, size_t n_tiles,
                                  RowBits* out) {
  for (size_t tile = 0; tile < n_tiles; ++tile)
    out[tile] = at_most(keys + tile * kTileRows, shift, limit);
}

VECSHAP_INLINE void route_condition(const Channels& channels, const Condition& condition,
                                    size_t first_tile, size_t n_tiles, RowBits* out) {
  const size_t start = condition.channel * channels.stride + first_tile * kTileRows;
  if (condition.categorical) {
    const int64_t* set = channels.set_offsets + condition.limit;
    const uint32_t* words = channels.set_words + set[0];
    const auto n_words = static_cast<uint32_t>(set[1] - set[0]);
    const RowBits missing_left = condition.missing_right ? 0 : ~RowBits{};
    for (size_t tile = 0; tile < n_tiles; ++tile) {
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

template <typename Key>
VECSHAP_INLINE bool goes_left(const Channels& channels, const Condition& condition, size_t row) {
  const size_t place = condition.channel * channels.stride + row;
  if (condition.categorical) {
    const int64_t* set = channels.set_offsets + condition.limit;
    const int32_t code = channels.codes[place];
    return is_member(code, channels.set_words + set[0], set[1] - set[0]) |
           ((code == INT32_MIN) & !condition.missing_right);
  }
  const std::make_unsigned_t<Key> key = static_cast<const Key*>(channels.keys)[place];
  return static_cast<Key>(key - condition.missing_right) <= static_cast<Key>(condition.limit);
}

template <typename Key>
VECSHAP_INLINE void route_row_with(const Channels channels, const Condition* conditions,
                                   size_t n_conditions, uint8_t* out) {
  for (size_t i = 0; i < n_conditions; ++i) out[i] = goes_left<Key>(channels, conditions[i], 0);
}

void route_row(const Channels& channels, const Condition* conditions, size_t n_conditions,
               uint8_t* out) {
  channels.wide_keys ? route_row_with<int64_t>(channels, conditions, n_conditions, out)
                     : route_row_with<int32_t>(channels, conditions, n_conditions, out);
}

void route(const Channels& shared_channels, const Condition* conditions, size_t n_conditions,
           size_t first_tile, size_t n_tiles, RowBits* out) {
  const Channels channels = shared_channels;
  if (n_tiles == 1) {
    for (size_t i = 0; i < n_conditions; ++i)
      route_condition(channels, conditions[i], first_tile, 1, out + i);
    return;
  }
  for (size_t i = 0; i < n_conditions; ++i)
    route_condition(channels, conditions[i], first_tile, n_tiles, out + i * n_tiles);
}

// No `__restrict` here: a split reads what earlier ones wrote, and Clang 14 takes the promise to
// hold between calls too.
VECSHAP_INLINE void follow_split(const Split& split, const RowBits* left, size_t n_tiles,
                                 const RowBits* edges, RowBits* light, RowBits* heavy) {
  const RowBits flip = -static_cast<RowBits>(split.literal & 1);
  // Branch-free: at a player's first split, `above` points to any valid bits, and `all` hides them.
  const bool is_new = split.previous_edge < 0;
  const RowBits all = -static_cast<RowBits>(is_new);
  const RowBits* above = is_new ? left : edges + split.previous_edge * n_tiles;
  for (size_t tile = 0; tile < n_tiles; ++tile) {
    const RowBits alive = above[tile] | all, to_light = left[tile] ^ flip;
    light[tile] = alive & to_light;
    heavy[tile] = alive & ~to_light;
  }
}

VECSHAP_INLINE void follow_splits(const Split* splits, size_t n_splits, const RowBits* routed,
                                  size_t n_tiles, RowBits* out) {
  for (size_t i = 0; i < n_splits; ++i) {
    RowBits* light = out + 2 * i * n_tiles;
    follow_split(splits[i], routed + splits[i].literal / 2 * n_tiles, n_tiles, out, light,
                 light + n_tiles);
  }
}

void follow_edges(const Split* splits, size_t n_splits, const RowBits* routed, size_t n_tiles,
                  RowBits* out) {
  n_tiles == 1 ? follow_splits(splits, n_splits, routed, 1, out)
               : follow_splits(splits, n_splits, routed, n_tiles, out);
}

/// For one row: which edges of a split it follows, given whether it followed the previous edge.
VECSHAP_INLINE void follow_row(unsigned left, int32_t literal, unsigned alive, uint8_t& light,
                               uint8_t& heavy) {
  const unsigned to_light = alive & (left ^ literal);
  light = to_light;
  heavy = alive ^ to_light;
}

}  // namespace vecshap::VECSHAP_TARGET
