// The interface to the kernels: plain structs and function pointers. It must define no function,
// because the linker may keep the copy compiled for any instruction set.
#pragma once

#include "game/split.hpp"
#include "model/nodes.hpp"

namespace vecshap {

/// One bit for each row of a tile.
using RowBits = uint32_t;
static_assert(8 * sizeof(RowBits) == kTileRows);
constexpr int kMaxVectorBytes = 64;
constexpr int kMaxLanes = kMaxVectorBytes / sizeof(double);

// ---- Routing

/// The most pairs of a tree and a row in one search.
constexpr int kMaxDescents = 512;

/// Branches are in pre-order, and leaves are numbered from left to right.
struct LeafSearch {
  Channels channels;
  const Condition* conditions;  ///< One per branch.
  const Branch* branches;
  const Tree* trees;
  size_t n_trees, n_rows;
};

/// Running sums, by tile, slot and row of the tile. They are doubles in either precision. Where the
/// rows fill less than a tile, a slot has room only for the vectors that hold them.
struct Sums {
  double* data;
  size_t tile_stride, slot_stride;
};

// ---- The soft tree

constexpr int kMaxPoints = 8;

/// A player on the path above a split, which interacts with the split's own player.
struct Partner {
  int32_t split;
  int32_t edge;  ///< The last edge on that player.
  int32_t slot;  ///< The pair's slot.
};

struct SoftTreeJob {
  const Split* splits;
  size_t n_splits;
  const uint32_t* steps;
  size_t n_steps;
  const double* points;
  const double* weights;
  int n_points;
  const RowBits* edges;  ///< [edge][tile]
  size_t n_rows;
  Sums sums;
  const size_t* partner_offsets;  ///< Per split. Null for values alone.
  const Partner* partners;
  double* coefficients;  ///< Scratch: 2 * kMaxPoints per split.
  double* ratios;        ///< The same again, for interactions.
  double* frames;        ///< Scratch: n_points * (rows of one tile, in whole vectors) per frame.
};

/// The same for one row. Each slot's sum is left spread over a vector's lanes.
struct SoftRowJob {
  const Split* splits;
  size_t n_splits;
  const double* points;  ///< Whole vectors of them. Padding has weight 0.
  const double* weights;
  int n_points;
  const uint8_t* goes_left;  ///< [condition]
  Sums sums;
  const Partner* partners;
  size_t n_partners;
  uint8_t* follows;  ///< Scratch: one per edge, and one more.
  double* scratch;   ///< 5 * kMaxPoints per split, and kMaxPoints more.
};

// ---- The soft tree for one row, a level of many pieces at a time

/// Each sum is spread over this many copies, so that consecutive additions to it can overlap.
constexpr int kSumCopies = 4;

/// What routing needs of a split in a bundle. Here the edges of split i are numbered i for side 0,
/// and i + n_splits for side 1.
struct LevelSplit {
  int32_t literal, previous_edge;
};

/// Pieces side by side. Each level fills whole vectors, and the children of a vector's splits are
/// consecutive in the next level: those on side 0, then those on side 1.
struct Bundle {
  size_t n_splits, n_levels;
  const int32_t* level_ends;  ///< In vectors.
  const LevelSplit* splits;
  const int32_t* targets;  ///< [split]: the index of the sum that it adds to.
  const double* fields;    ///< [vector][share, z, value of side 0, of side 1][lane]
  const uint8_t* inner;    ///< [vector][side]: lanes whose child is a split.
};

struct LevelJob {
  Bundle bundle;
  const double* points;
  const double* weights;
  int n_points;
  const uint8_t* goes_left;  ///< [condition]
  double* sums;
  uint8_t* follows;  ///< Scratch: one per edge, and one more.
  double* scratch;   ///< (3 * n_points + 1) * (n_splits + 2 * kMaxLanes)
};

// ---- Pattern tables

using Pattern = uint16_t;
constexpr int kPatternBits = 16;
/// A pattern times the lanes of an entry must fit a Pattern.
constexpr int kMaxTableBits = 13;

/// Adds one leaf's terms to a table whose entries have one lane per slot.
struct LeafTermsJob {
  double* table;
  int n_players;
  const double* shares;   ///< [coalition]: the share that satisfies all other players.
  const uint32_t* terms;  ///< coalition << 16 | negative << 15 | entry
  size_t n_terms;
  const uint8_t* first_lanes;   ///< [player]: lanes of its value, and of pairs it is first in.
  const uint8_t* second_lanes;  ///< [player]: lanes of pairs it is second in.
  unsigned value_lanes, pair_lanes;
  const double* value_weights;  ///< By coalition size, from -1, times the leaf's value.
  const double* pair_weights;   ///< Likewise, from -2.
};

/// The most rows for `count_subsets`.
constexpr int kMaxCountedRows = 4096;

struct Lookup {
  const double* table;
  const Pattern* offsets;  ///< [row]: its entry, in doubles.
};

// ---- Rows against background rows

constexpr int kChunkWords = 4;
constexpr int kChunkRows = 64 * kChunkWords;

/// Coalition weights by the number of players present, from -2 up. They are 0 from `last` on.
struct WeightRow {
  const double* weights;
  int32_t last;
};

/// One leaf, a block of rows and a chunk of the background. A row and a background row *match*
/// if each player on the leaf's path is satisfied by one of them.
struct LeafMatches {
  size_t n_players;
  size_t n_rows;
  int n_words;
  const RowBits* const* row_bits;    ///< [player][tile]: rows that satisfy it.
  const uint64_t* background_fails;  ///< [player][kChunkWords]
  const uint64_t* in_chunk;          ///< [kChunkWords]: which background rows exist.
  uint64_t* matches;                 ///< [row / lanes][kChunkWords][lane]
  int64_t* row_failures;             ///< [row]: how many players it fails.
  Pattern* background_patterns;      ///< [player / 16][kChunkRows]: players it fails.
  int32_t* background_failures;      ///< [kChunkRows]
};

struct MatchCredit {
  double value;
  const int32_t* slots;                ///< [player]
  const WeightRow* coalition_weights;  ///< [row's failures, from -2][background row's failures]
  const double* weights;               ///< [row][background row]
  size_t weights_stride;
  Sums sums;
};

constexpr int kMaxRowMatchPlayers = kPatternBits;

/// One row against a chunk of the background, over a whole piece.
struct RowMatchJob {
  const Split* splits;
  size_t n_splits;
  int max_players;
  const Condition* conditions;
  Channels row, background;
  size_t background_begin, n_background;
  const double* weights;               ///< [background row, from `background_begin`]
  const WeightRow* coalition_weights;  ///< As for `MatchCredit`.
  Sums sums;
  void* scratch;  ///< kRowMatchBytes per split, and for two more.
};
constexpr size_t kRowMatchBytes = 1024;

// ---- The kernels

/// The soft tree over tiles, in one precision. Tables are always of doubles: their terms cancel, so
/// floats would leave every row with the rounding error of the largest leaf.
struct SoftKernel {
  int row_lanes;
  void (*soft_tree)(const SoftTreeJob& job);
};

struct Kernels {
  const char* name;
  int lanes;  ///< Doubles in a vector.
  SoftKernel float64, float32;

  /// Writes [condition][tile]: the rows that go left.
  void (*route)(const Channels& channels, const Condition* conditions, size_t n_conditions,
                size_t first_tile, size_t n_tiles, RowBits* out);
  /// Writes [condition]: whether the first row goes left.
  void (*route_row)(const Channels& channels, const Condition* conditions, size_t n_conditions,
                    uint8_t* out);
  /// From routed conditions, writes [edge][tile]: the rows that follow each edge.
  void (*follow_edges)(const Split* splits, size_t n_splits, const RowBits* routed, size_t n_tiles,
                       RowBits* out);
  /// Writes [tree][row]: the leaf that the row reaches.
  void (*find_leaves)(const LeafSearch& search, int32_t* out);

  void (*soft_row)(const SoftRowJob& job);
  void (*soft_levels)(const LevelJob& job);

  /// Writes per row the sum of `unit << i` over the bit rows i that hold it.
  void (*gather_patterns)(const RowBits* const* bit_rows, int n_bits, size_t n_tiles, Pattern unit,
                          Pattern* out);
  void (*add_leaf_terms)(const LeafTermsJob& job);
  /// Replaces each entry by the sum of the entries whose index is a subset of its own.
  void (*sum_subsets)(double* table, int n_bits);
  /// Adds each row's entries to `sums`, lane i going to slots[i].
  void (*add_lookups)(const Lookup* lookups, size_t n_lookups, const int32_t* slots, int n_slots,
                      size_t n_rows, const Sums& sums);
  /// Adds to counts[set], for each set of the bit rows, how many of `rows` are in all of the set.
  void (*count_subsets)(const RowBits* rows, size_t n_rows, const RowBits* const* bit_rows,
                        int n_bits, int32_t* counts);

  /// Fills the outputs of `leaf`, or returns false early if no pair matches.
  bool (*find_matches)(const LeafMatches& leaf);
  void (*credit_matches)(const LeafMatches& leaf, const MatchCredit& credit);
  /// Finds and credits one row's matches at all leaves, if no path has more than
  /// kMaxRowMatchPlayers players.
  void (*match_row)(const RowMatchJob& job);
};

/// The kernels of the best instruction set this CPU has, or of the one VECSHAP_ISA names.
const Kernels& kernels();

}  // namespace vecshap
