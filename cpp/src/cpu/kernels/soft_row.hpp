// The soft tree for one row, with quadrature points in the lanes. Each pass runs straight through
// the splits without a branch, since the CPU cannot predict a single row's path.
#pragma once

#include "cpu/kernels/routing.hpp"
#include "cpu/kernels/soft_tree.hpp"

namespace vecshap::VECSHAP_TARGET {

template <int N, bool WithPairs>
class SoftRow {
 public:
  static void run(const SoftRowJob& job) {
    for (int first = 0; first < job.n_points; first += N) {
      const SoftRow row(job, first);
      row.down();
      row.up();
      if constexpr (WithPairs) row.credit_pairs();
    }
  }

 private:
  using Points = typename PointRun<N>::Points;
  struct Saved {
    Points p, credit;
  };

  VECSHAP_INLINE SoftRow(const SoftRowJob& job, int first)
      : job_(job),
        run_(job.points + first, job.weights + first),
        follows_(job.follows + 1),
        frames_(reinterpret_cast<Points*>(job.scratch) + 1),
        saved_(reinterpret_cast<Saved*>(frames_ + job.n_splits)),
        ratios_(frames_ + 3 * job.n_splits) {}

  VECSHAP_INLINE void down() const {
    static constexpr double kAsNumber[2] = {0, 1};
    follows_[-1] = 1;
    frames_[0] = run_.w;
    for (size_t i = 0; i < job_.n_splits; ++i) {
      const Split split = job_.splits[i];
      prefetch(job_.splits + i, 1, 4096);
      const unsigned alive = follows_[split.previous_edge];
      uint8_t light, heavy;
      follow_row(job_.goes_left[split.literal >> 1], split.literal, alive, light, heavy);
      follows_[2 * i] = light;
      follows_[2 * i + 1] = heavy;
      const Points surprise = kAsNumber[light] - kAsNumber[alive] * (split.share - Points{});
      const Points inverse = 1 / run_.chance(split.z), scaled = surprise * inverse;
      const Points reach = frames_[i], p = scaled * run_.t + split.share, to_light = reach * p;
      saved_[i] = {p, scaled * (inverse * split.z) * reach};
      frames_[split.child[0]] = to_light;
      frames_[split.child[1]] = reach - to_light;
      if constexpr (WithPairs) write_ratios(split, i, light, heavy);
    }
  }

  // The row follows one edge at most, and a player that it has failed has one ratio throughout.
  VECSHAP_INLINE void write_ratios(const Split& split, size_t i, unsigned light,
                                   unsigned heavy) const {
    const double z = split.z * __builtin_fabs(heavy - split.share);
    const Points failed = -1 / (1 - run_.t);
    ratios_[2 * i + 1 - heavy] = failed;
    ratios_[2 * i + heavy] = (light | heavy) - Points{} > 0 ? (1 - z) / run_.chance(z) : failed;
  }

  VECSHAP_INLINE void up() const {
    frames_[-1] = Points{};
    for (size_t i = job_.n_splits; i-- > 0;) {
      const Split split = job_.splits[i];
      const Points heavy = frames_[split.child[1]] + split.value[1];
      const Points delta = frames_[split.child[0]] + split.value[0] - heavy;
      const Saved saved = saved_[i];
      frames_[i] = saved.p * delta + heavy;
      sum_of(split.slot) += saved.credit * delta;
      if constexpr (WithPairs) saved_[i].credit = saved.credit * delta;
    }
  }

  VECSHAP_INLINE void credit_pairs() const {
    for (size_t i = 0; i < job_.n_partners; ++i) {
      const Partner partner = job_.partners[i];
      sum_of(partner.slot) += saved_[partner.split].credit * ratios_[partner.edge];
    }
  }

  VECSHAP_INLINE Points& sum_of(size_t slot) const {
    return *reinterpret_cast<Points*>(sums_at(job_.sums, 0, slot));
  }

  const SoftRowJob job_;
  const PointRun<N> run_;
  // Entry -1 is a dummy: in `follows_` for no previous edge, and in `frames_` for any leaf.
  uint8_t* const follows_;
  Points* const frames_;
  Saved* const saved_;
  Points* const ratios_;
};

template <int N = kLanes>
void soft_row(const SoftRowJob& job) {
  if constexpr (N > 4) {
    if (job.n_points <= N / 2) return soft_row<N / 2>(job);
  }
  job.n_partners ? SoftRow<N, true>::run(job) : SoftRow<N, false>::run(job);
}

}  // namespace vecshap::VECSHAP_TARGET
