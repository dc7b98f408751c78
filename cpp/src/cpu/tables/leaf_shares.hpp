// All that a table needs to know of the data: for a leaf and each coalition of the players on its
// path, the share of the data that satisfies every player outside the coalition.
#pragma once

#include <vector>

#include "cpu/piece_cache.hpp"
#include "cpu/routed_piece.hpp"
#include "game/path_walker.hpp"
#include "runtime/parallel.hpp"

namespace vecshap {

struct PieceShares {
  std::vector<size_t> offsets;  ///< [edge], into `shares`.
  std::vector<double> shares;
};

using ShareCache = PieceCache<PieceShares>;

/// The cache is empty for a small background.
ShareCache make_share_cache(const Game& game, const Plan& plan, Worker& worker);

/// One thread's source of shares: the background if there is one, else the covers.
class LeafShares {
 public:
  LeafShares(const Game& game, const ShareCache& cache, size_t route_cache_bytes)
      : game_(game), cache_(cache), routed_(route_cache_bytes) {}

  /// Rough cycles for one leaf.
  double cost(const Piece& piece, int n_players) const;
  /// Prepares for the leaves of `piece` whose edge is not `skipped`.
  void start(const Piece& piece, const char* skipped, Worker& worker);
  /// Returns [coalition] for the leaf at `edge`, which ends the walker's path.
  const double* of_leaf(const Piece& piece, int32_t edge, const PathWalker& path);

 private:
  void count(const Piece& piece, const char* skipped, PieceShares& out, Worker& worker);
  /// `edge` ends the walker's path.
  bool is_counted(const Piece& piece, int32_t edge, const char* skipped) const;
  void count_by_sets(const Piece& piece, size_t n_rows, const char* skipped, PieceShares& out,
                     Worker& worker);
  void count_split(const Piece& piece, int32_t index, size_t n_rows);
  void count_leaf(size_t first_row, size_t n_rows, double* by_failures);

  const Game& game_;
  const ShareCache& cache_;
  const PieceShares* current_ = nullptr;
  PieceShares uncached_;
  PathWalker walker_;
  RoutedPiece routed_;
  Scratch<Pattern> patterns_;
  Scratch<double> scratch_;
  Scratch<int32_t> counts_;  ///< [frame][set of players]: the rows that satisfy them all.
};

}  // namespace vecshap
