// Path-dependent values by the soft tree: any depth, and no tables to fill.
#pragma once

#include <vector>

#include "cpu/index_weights.hpp"
#include "cpu/piece_cache.hpp"
#include "cpu/routed_piece.hpp"
#include "game/path_walker.hpp"
#include "runtime/parallel.hpp"

namespace vecshap {

struct PiecePartners {
  std::vector<size_t> offsets;  ///< Each split's first partner, then the number of partners.
  std::vector<Partner> partners;
};

/// Listing a piece's partners costs as much as a dozen rows. A cache serves one `SlotLayout`.
using PartnerCache = PieceCache<PiecePartners>;
PartnerCache make_partner_cache(const Plan& plan);

class SoftAlgorithm {
 public:
  /// `cache` may be null.
  SoftAlgorithm(const IndexWeights& weights, const SoftKernel& soft_kernel, SlotLayout layout,
                const PartnerCache* cache)
      : weights_(weights), kernel_(soft_kernel), layout_(layout), cache_(cache), walker_(layout) {}

  /// Rough cycles, by `add_row` for one row and by `add_tiles` for more.
  double cost(const Piece& piece, size_t n_rows) const;
  void add_tiles(const Piece& piece, const RowBlock& rows, Sums sums, Worker& worker);
  /// These sums are complete only after `finish_row`, which is called once for all outputs.
  void add_row(const Piece& piece, const RowBlock& row, Sums sums, Worker& worker);
  void finish_row(Sums sums, size_t n_slots);

  // To fill a table, each pattern is explained as if it were a row: see `route_patterns`.
  static constexpr size_t kPatternsAtOnce = 64;
  struct PatternSlot {
    int32_t slot, place;
  };
  /// Returns the slots of one output that the piece adds to.
  const std::vector<PatternSlot>& start_patterns(const Piece& piece);
  /// Returns [place][kPatternsAtOnce]. Only the places that `start_patterns` listed are written.
  const double* solve_patterns(const Piece& piece, size_t first, size_t n_patterns, Worker& worker);

 private:
  void add_routed(const Piece& piece, const PiecePartners* listed, size_t n_rows, Sums sums,
                  Worker& worker);
  const PiecePartners& partners_of(const Piece& piece);
  void list_partners(const Piece& piece, PiecePartners& out);

  const IndexWeights& weights_;
  const SoftKernel& kernel_;
  SlotLayout layout_;
  const PartnerCache* cache_;
  PathWalker walker_;
  RoutedPiece routed_;
  Scratch<double> coefficients_, frames_, ratios_;
  Scratch<uint8_t> flags_;
  PiecePartners uncached_;

  std::vector<PatternSlot> pattern_slots_;
  std::vector<int32_t> pattern_place_;  ///< [slot], or -1.
  PiecePartners pattern_partners_;
  Scratch<double> pattern_sums_;
};

}  // namespace vecshap
