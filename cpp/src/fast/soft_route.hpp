// Path-dependent values by the soft tree: any depth, and nothing to set up.
#pragma once

#include <vector>

#include "fast/index_weights.hpp"
#include "fast/path_walker.hpp"
#include "fast/routed_piece.hpp"
#include "parallel.hpp"

namespace vecshap {

class SoftRoute {
 public:
  SoftRoute(const IndexWeights& weights, SlotLayout layout)
      : weights_(weights), layout_(layout), walker_(layout) {}

  /// Rough cycles for `add`.
  double cost(const Piece& piece, std::size_t n_rows) const;
  void add(const Piece& piece, const RowBlock& rows, Sums sums, Worker& worker);

 private:
  void list_partners(const Piece& piece);

  const IndexWeights& weights_;
  SlotLayout layout_;
  PathWalker walker_;
  RoutedPiece routed_;
  Scratch<double> coefficients_, frames_, ratios_;
  std::vector<std::size_t> partner_offsets_;
  std::vector<Partner> partners_;
};

}  // namespace vecshap
