// A model's nodes and the rows that they read, as plain structs. Kernels include this file, so it
// must define no function.
#pragma once

#include "runtime/integers.hpp"

namespace vecshap {

/// The test at a split. Numbers are compared as integer keys of the same order, and a missing value
/// has the smallest key. Subtracting `missing_right` wraps that key to the largest, so one
/// comparison routes missing values too.
struct Condition {
  int64_t limit;  ///< Left when key - missing_right <= limit. If categorical, the set's index.
  int32_t channel;
  uint8_t missing_right;
  bool categorical;
};

/// An inner node of the model. A child c < 0 is leaf ~c.
struct Branch {
  int32_t child[2];
  double cover[2];
};

struct Tree {
  int32_t root;  ///< A branch, or ~leaf. The tree's branches are [root, root + n_branches).
  int32_t n_branches;
  int32_t output;
  int32_t round;  ///< -1 if it has none.
};

/// Rows are routed in tiles of this many.
constexpr int kTileRows = 32;

/// A block of rows, transposed and encoded, with the model's category sets.
struct Channels {
  const void* keys;      ///< [numeric channel][row], 32 or 64 bits wide.
  const int32_t* codes;  ///< [categorical channel][row]; -1 is in no set.
  size_t stride;
  bool wide_keys;
  const int64_t* set_offsets;
  const uint32_t* set_words;
};

}  // namespace vecshap
