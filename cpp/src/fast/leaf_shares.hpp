// All that a table needs to know of the data: for a leaf and each coalition of the players on its
// path, the share of the data that satisfies every player outside the coalition.
#pragma once

#include <deque>
#include <vector>

#include "fast/path_walker.hpp"
#include "fast/routed_piece.hpp"
#include "lazy.hpp"
#include "parallel.hpp"

namespace vecshap {

struct PieceShares {
  std::vector<std::size_t> offsets;  ///< [edge], into `shares`.
  std::vector<double> shares;
};

/// Keeps a large background's shares between blocks and calls, for as many pieces as fit.
class ShareCache {
 public:
  ShareCache(const Game& game, const Plan& plan, Worker& worker);

  bool keeps(const Piece& piece) const { return place_of(piece) < kept_.size(); }
  bool keeps_all() const { return kept_.size() == plan_.pieces.size(); }
  const Lazy<PieceShares>& of(const Piece& piece) const { return kept_[place_of(piece)]; }

 private:
  std::size_t place_of(const Piece& piece) const { return &piece - plan_.pieces.data(); }

  const Plan& plan_;
  std::deque<Lazy<PieceShares>> kept_;
};

/// One thread's source of shares: the background if there is one, else the covers.
class LeafShares {
 public:
  LeafShares(const Game& game, const ShareCache& cache) : game_(game), cache_(cache) {}

  /// Rough cycles for one leaf.
  double cost(const Piece& piece, int n_players) const;
  /// Prepares for the leaves of `piece` whose edge is not `skipped`.
  void start(const Piece& piece, const char* skipped, Worker& worker);
  /// [coalition], for the leaf at `edge`, which ends the walker's path.
  const double* of_leaf(const Piece& piece, std::int32_t edge, const PathWalker& path);

 private:
  void count(const Piece& piece, const char* skipped, PieceShares& out, Worker& worker);
  void count_leaf(std::size_t first_row, std::size_t n_rows, double* by_failures);

  const Game& game_;
  const ShareCache& cache_;
  const PieceShares* current_ = nullptr;
  PieceShares uncached_;
  PathWalker walker_;
  RoutedPiece routed_;
  Scratch<Pattern> patterns_;
  Scratch<double> scratch_;
};

}  // namespace vecshap
