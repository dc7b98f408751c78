#include "cpu/soft/soft_algorithm.hpp"

#include <algorithm>
#include <numeric>

#include "cpu/costs.hpp"

namespace vecshap {

double SoftAlgorithm::cost(const Piece& piece, size_t n_rows) const {
  const double n_points = weights_.n_points(piece);
  const double n_partners = layout_.pairs ? cost::kPartnersPerPlayer * piece.max_players : 0;
  if (n_rows == 1)
    return piece.splits.size * cost::soft_row_split(n_points, n_partners, kernels().lanes);
  return cost::kPiece + piece.splits.size * cost::soft_split(n_points, n_partners,
                                                             divide_up(n_rows, kernel_.row_lanes));
}

PartnerCache make_partner_cache(const Plan& plan) {
  return PartnerCache(plan, 64 << 20, [](const Piece& piece) {
    return piece.splits.size * piece.max_players * sizeof(Partner);
  });
}

const PiecePartners& SoftAlgorithm::partners_of(const Piece& piece) {
  if (cache_ && cache_->keeps(piece)) {
    return cache_->get(piece, [&](PiecePartners& out) {
      list_partners(piece, uncached_);
      out = uncached_;  // A copy has no spare capacity.
    });
  }
  list_partners(piece, uncached_);
  return uncached_;
}

void SoftAlgorithm::list_partners(const Piece& piece, PiecePartners& out) {
  out.partners.clear();
  out.offsets.assign(1, 0);
  walker_.start(piece);
  walker_.walk_below(0, [&](int32_t edge) {
    if (edge % 2) return true;
    const int32_t own = walker_.position(edge / 2);
    for (int32_t other = 0; other < walker_.n_players(); ++other) {
      const int32_t slot = other == own ? -1 : walker_.pair_slot(own, other);
      if (slot >= 0) out.partners.push_back({edge / 2, walker_.edges()[other], slot});
    }
    out.offsets.push_back(out.partners.size());
    return true;
  });
}

void SoftAlgorithm::finish_row(Sums sums, size_t n_slots) {
  for (double* slot = sums.data; n_slots-- > 0; slot += sums.slot_stride)
    slot[0] = std::accumulate(slot, slot + kernels().lanes, 0.0);
}

void SoftAlgorithm::add_row(const Piece& piece, const RowBlock& row, Sums sums, Worker& worker) {
  const size_t n_splits = piece.splits.size;
  uint8_t* goes_left = flags_.reserve(3 * n_splits + 1);
  kernels().route_row(row.channels(), piece.conditions.data, piece.conditions.size, goes_left);
  const Span<Partner> partners =
      layout_.pairs ? Span<Partner>(partners_of(piece).partners) : Span<Partner>{};
  double* scratch = frames_.reserve((5 * n_splits + 1) * kMaxPoints);
  weights_.for_each_pass(piece, [&](const double* points, const double* weights, int n_points) {
    kernels().soft_row({piece.splits.data, n_splits, points, weights, n_points, goes_left, sums,
                        partners.data, partners.size, goes_left + n_splits, scratch});
    worker.spend(20.0 * n_splits + 4 * partners.size);
  });
}

void SoftAlgorithm::add_tiles(const Piece& piece, const RowBlock& rows, Sums sums, Worker& worker) {
  const PiecePartners* listed = layout_.pairs ? &partners_of(piece) : nullptr;
  const size_t step = RoutedPiece::rows_at_once(piece, 512);
  for (size_t first = 0; first < rows.n_rows(); first += step) {
    const size_t n_rows = std::min(step, rows.n_rows() - first);
    routed_.route(piece, rows, first, n_rows);
    add_routed(piece, listed, n_rows, from_row(sums, first), worker);
  }
}

const std::vector<SoftAlgorithm::PatternSlot>& SoftAlgorithm::start_patterns(const Piece& piece) {
  for (const PatternSlot& listed : pattern_slots_) pattern_place_[listed.slot] = -1;
  pattern_slots_.clear();
  pattern_place_.resize(layout_.size(), -1);
  // Players keep their slots. A model has too many pairs for that, so a piece's are renumbered.
  const auto n_singles = static_cast<int32_t>(layout_.n_singles);
  const auto place_of = [&](int32_t slot) {
    int32_t& place = pattern_place_[slot];
    if (place < 0) {
      place = slot < n_singles ? slot : n_singles + static_cast<int32_t>(pattern_slots_.size());
      pattern_slots_.push_back({slot, place});
    }
    return place;
  };
  for (size_t i = 0; i < piece.splits.size; ++i) place_of(piece.splits[i].slot);
  if (layout_.pairs) pattern_partners_ = partners_of(piece);
  for (Partner& partner : pattern_partners_.partners) partner.slot = place_of(partner.slot);
  return pattern_slots_;
}

const double* SoftAlgorithm::solve_patterns(const Piece& piece, size_t first, size_t n_patterns,
                                            Worker& worker) {
  double* sums =
      pattern_sums_.reserve((layout_.n_singles + pattern_slots_.size()) * kPatternsAtOnce);
  for (const PatternSlot& listed : pattern_slots_)
    std::fill_n(sums + listed.place * kPatternsAtOnce, kPatternsAtOnce, 0.0);
  routed_.route_patterns(piece, first, n_patterns);
  add_routed(piece, layout_.pairs ? &pattern_partners_ : nullptr, n_patterns,
             {sums, kTileRows, kPatternsAtOnce}, worker);
  return sums;
}

void SoftAlgorithm::add_routed(const Piece& piece, const PiecePartners* listed, size_t n_rows,
                               Sums sums, Worker& worker) {
  SoftTreeJob job{};
  job.splits = piece.splits.data;
  job.n_splits = piece.splits.size;
  job.steps = piece.steps.data;
  job.n_steps = piece.steps.size;
  job.coefficients = coefficients_.reserve(2 * kMaxPoints * piece.splits.size);
  job.frames =
      frames_.reserve(piece.n_frames * std::min<size_t>(weights_.n_points(piece), kMaxPoints) *
                      std::min<size_t>(sums.slot_stride, kTileRows));
  job.n_rows = n_rows;
  job.edges = routed_.edge(0);
  job.sums = sums;
  size_t n_credits = piece.splits.size;
  if (listed) {
    n_credits += listed->partners.size();
    job.partner_offsets = listed->offsets.data();
    job.partners = listed->partners.data();
    job.ratios = ratios_.reserve(2 * kMaxPoints * piece.splits.size);
  }
  weights_.for_each_pass(piece, [&](const double* points, const double* weights, int n_points) {
    job.points = points;
    job.weights = weights;
    job.n_points = n_points;
    kernel_.soft_tree(job);
    worker.spend((20.0 + 3 * n_rows) * n_credits);
  });
}

}  // namespace vecshap
