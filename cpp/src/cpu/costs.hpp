// The cost model by which a call chooses its algorithms and its blocks. All costs are rough CPU
// cycles on one thread, fitted on x86 with AVX-512; `lanes` is the number of doubles in a vector.
// A poor fit costs time and can change a result's last digits, and nothing more.
//
// To refit an algorithm, force it with VECSHAP_ALGORITHM and time it at several batch sizes on the
// workloads of bench/. The time that grows with the rows gives the terms per row, and the rest the
// fixed ones. Then check that no forced algorithm clearly beats the unforced call.
#pragma once

#include <algorithm>
#include <cmath>

namespace vecshap::cost {

// ---- Any algorithm

constexpr double kKey = 3;       ///< Encoding one channel of one row.
constexpr double kDescent = 25;  ///< Finding one row's leaf in one tree.
constexpr double kPart = 2000;   ///< Starting one part of a block.
constexpr double kSum = 1.5;     ///< Clearing one sum of a part, and adding it to the total.
constexpr double kCell = 2;      ///< Writing one number of the result.

// ---- The soft tree

constexpr double kPiece = 150;              ///< Starting a piece, with rows in the lanes.
constexpr double kPartnersPerPlayer = 0.6;  ///< A split's partners, per player of the longest path.
constexpr double kLevelPart = 4000;  ///< Starting one part of a row, with splits in the lanes.
constexpr double kLevelSum = 2;      ///< Clearing and adding one copy of a sum there.

constexpr unsigned kMaxLevelRows = 16;  ///< That way is not even costed for more rows.

/// One split, for `n_vectors` vectors of rows.
inline double soft_split(double n_points, double n_partners, double n_vectors) {
  return 25 + n_vectors * (4.5 * n_points + 5 + n_partners * (n_points + 3));
}
/// One split for one row, with quadrature points in the lanes.
inline double soft_row_split(double n_points, double n_partners, int lanes) {
  return 4 + (8 + 2 * n_partners) * std::ceil(n_points / std::min(4, lanes));
}
/// One split for one row, with splits in the lanes.
inline double level_split(double n_points, int lanes) { return 4 + 18 * n_points / lanes; }

// ---- Pattern tables

constexpr double kTable = 500;        ///< Starting a table.
constexpr double kEntry = 9;          ///< Clearing one entry, and summing over its subsets.
constexpr double kLeaf = 400;         ///< Starting to add a leaf to its tables.
constexpr double kTerm = 5;           ///< Adding one term of a leaf to one table.
constexpr double kCondition = 0.15;   ///< Routing one row through one condition.
constexpr double kIndexBit = 0.06;    ///< Gathering one bit of one row's index into a table.
constexpr double kLookup = 2.3;       ///< One row's look-up in one table, for values.
constexpr double kPairLookup = 4.3;   ///< The same for interactions, whose sums take more cache.
constexpr double kCacheReuses = 8;    ///< The uses over which cached background counts are spread.
constexpr double kTableMargin = 0.9;  ///< Tables must cost under this fraction of the soft tree.
/// Tables are not even costed for fewer rows, or fewer pairs of a row and a background row.
constexpr unsigned kMinTableRows = 64, kMinTablePairs = 2048;

/// Counting the background at one leaf, by a histogram of its rows' patterns.
inline double count_by_histogram(double n_rows, int n_players) {
  return 50 + 2 * n_rows + (1 << n_players) * (1 + 0.3 * n_players);
}
/// The same by a population count for each set of players.
inline double count_by_sets(double n_rows, int n_players, int lanes) {
  return 100 + (1 << n_players) * (2.5 + n_rows / (lanes > 2 ? 160 : 50));
}

// ---- Matching. A word is 64 background rows.

constexpr double kLinkTree = 40;       ///< Behind a link: predicting one row with one tree.
constexpr double kSlope = 50;          ///< One mean slope of the link, for one pair of rows.
constexpr double kSoftmaxSlope = 100;  ///< The same for softmax.
constexpr unsigned kMaxRowsMatchedSingly = 3;  ///< Up to here the one-row kernel is faster.

/// One split and one word, on average over a model.
inline double match_split(double n_rows) { return n_rows == 1 ? 60 : 100 + 30 * n_rows; }
/// Reading one word's bits for a leaf's path.
inline double match_word(double n_players) { return 60 + 6 * n_players; }
/// Finding one row's matches in that word. `match_rate` is the chance that a pair matches.
inline double match_search(double n_players, double match_rate, int lanes) {
  return 2 * n_players / lanes + 20 * std::min(1.0, 64 * match_rate);
}
/// Crediting one match to the players of the path.
inline double match_credit(double n_players, bool with_pairs, int lanes) {
  return with_pairs ? 20 + 6 * n_players : 4 + n_players / lanes;
}

}  // namespace vecshap::cost
