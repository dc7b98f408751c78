// The soft tree for one row, with quadrature points in the lanes. Both passes run straight through
// the splits without a branch, since one row gives the predictor nothing to learn from.
#pragma once

#include "kernels/soft_tree.hpp"

namespace vecshap::VECSHAP_TARGET {

template <int N>
void soft_row_points(const SoftTreeJob job, int first_point) {
  using Points = typename PointRun<N>::Points;
  const PointRun<N> run(job, first_point);
  Points* frames = reinterpret_cast<Points*>(job.frames);
  Points* kept = reinterpret_cast<Points*>(job.coefficients);
  frames[0] = Points{} + 1;
  for (std::size_t i = 0; i < job.n_splits; ++i) {
    const Split& split = job.splits[i];
    const int light = job.edges[2 * i] & 1, heavy = job.edges[2 * i + 1] & 1;
    const double surprise = light - (light + heavy) * split.share;
    const auto [slope, gain] = run.slope_and_gain(split.z);
    const Points reach = frames[split.frame], p = surprise * slope + split.share;
    kept[2 * i] = p;
    kept[2 * i + 1] = surprise * gain * reach;
    frames[child_frame(split, 0)] = reach * p;
    frames[child_frame(split, 1)] = reach - reach * p;
  }
  frames[1] = Points{};  // The root has no sibling to use this frame, so leaves read it.
  for (std::size_t i = job.n_splits; i-- > 0;) {
    const Split& split = job.splits[i];
    const auto mean = [&](int side) {
      const int is_leaf = split.child[side] >> 31;
      return frames[(child_frame(split, side) & ~is_leaf) - is_leaf] + split.value[side];
    };
    const Points heavy = mean(1), gap = mean(0) - heavy;
    frames[split.frame] = kept[2 * i] * gap + heavy;
    job.sums.data[split.slot * std::size_t{kTileRows}] += sum_of_lanes<N>(kept[2 * i + 1] * gap);
  }
}

void soft_row(const SoftTreeJob& job) {
  if (kLanes > 4 && job.n_points <= 4) return soft_row_points < kLanes<4 ? kLanes : 4>(job, 0);
  for (int first = 0; first < job.n_points; first += kLanes) soft_row_points<kLanes>(job, first);
}

}  // namespace vecshap::VECSHAP_TARGET
