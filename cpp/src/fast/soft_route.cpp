#include "fast/soft_route.hpp"

#include <algorithm>

namespace vecshap {

using std::int32_t, std::size_t;

double SoftRoute::cost(const Piece& piece, size_t n_rows) const {
  const double n_points = weights_.n_points(piece);
  const double n_partners = layout_.pairs ? 0.6 * piece.most_players : 0;
  const double per_vector = 4.5 * n_points + 5 + n_partners * (n_points + 3);
  return piece.splits.size * (20 + per_vector * divide_up(n_rows, kernels().lanes));
}

PartnerCache make_partner_cache(const Plan& plan) {
  return PartnerCache(plan, 64 << 20, [](const Piece& piece) {
    return piece.splits.size * piece.most_players * sizeof(Partner);
  });
}

const PiecePartners& SoftRoute::partners_of(const Piece& piece) {
  if (cache_ && cache_->keeps(piece)) {
    return cache_->get(piece, [&](PiecePartners& out) {
      list_partners(piece, uncached_);
      out = uncached_;  // A copy has no spare capacity.
    });
  }
  list_partners(piece, uncached_);
  return uncached_;
}

void SoftRoute::list_partners(const Piece& piece, PiecePartners& out) {
  out.partners.clear();
  out.offsets.assign(1, 0);
  walker_.start(piece);
  walker_.walk_below(0, [&](int32_t edge) {
    if (edge % 2) return true;
    const int32_t own = walker_.position(edge / 2);
    for (int32_t other = 0; other < walker_.n_players(); ++other) {
      const int32_t slot = other == own ? -1 : walker_.pair_slot(own, other);
      if (slot >= 0) out.partners.push_back({walker_.edges()[other], slot});
    }
    out.offsets.push_back(out.partners.size());
    return true;
  });
}

void SoftRoute::add(const Piece& piece, const RowBlock& rows, Sums sums, Worker& worker) {
  const Rule& rule = weights_.rule(piece);
  const size_t n_points = rule.points.size(), n_passes = divide_up(n_points, kMaxPoints);
  const size_t lanes = kernels().lanes;
  const size_t frames_size = piece.n_frames * divide_up(n_points, n_passes) *
                             std::min<size_t>(kTileRows, divide_up(rows.n_rows(), lanes) * lanes);
  const bool is_one_row = !layout_.pairs && rows.n_rows() == 1;
  SoftTreeJob job{};
  job.splits = piece.splits.data;
  job.n_splits = piece.splits.size;
  job.steps = piece.steps.data;
  job.n_steps = piece.steps.size;
  job.coefficients = coefficients_.reserve(2 * kMaxPoints * piece.splits.size);
  job.frames = frames_.reserve(is_one_row ? (piece.n_frames + 3) * kMaxPoints : frames_size);
  size_t n_credits = piece.splits.size;
  if (layout_.pairs) {
    const PiecePartners& listed = partners_of(piece);
    n_credits += listed.partners.size();
    job.partner_offsets = listed.offsets.data();
    job.partners = listed.partners.data();
    job.ratios = ratios_.reserve(2 * kMaxPoints * piece.splits.size);
  }

  const size_t step = RoutedPiece::rows_at_once(piece, 512);
  for (size_t first = 0; first < rows.n_rows(); first += step) {
    job.n_rows = std::min(step, rows.n_rows() - first);
    routed_.route(piece, rows, first, job.n_rows);
    job.edges = routed_.edge(0);
    job.sums = from_row(sums, first);
    // The integral is a sum over points, so long rules go a few points at a time.
    for (size_t pass = 0; pass < n_passes; ++pass) {
      const size_t begin = pass * n_points / n_passes, end = (pass + 1) * n_points / n_passes;
      job.points = &rule.points[begin];
      job.weights = &rule.weights[begin];
      job.n_points = static_cast<int>(end - begin);
      (is_one_row ? kernels().soft_row : kernels().soft_tree)(job);
      worker.spend((20.0 + 3 * job.n_rows) * n_credits);
    }
  }
}

}  // namespace vecshap
