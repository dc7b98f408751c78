// The soft tree for one row, with splits in the lanes. It goes through a bundle level by level, so
// no step waits for the one before, whatever the shapes of the trees.
#pragma once

#include "cpu/kernels/routing.hpp"

namespace vecshap::VECSHAP_TARGET {

template <int Q>
class SoftLevels {
 public:
  static void run(const LevelJob& job) {
    const SoftLevels levels(job);
    const size_t last = job.bundle.n_levels - 1;
    for (size_t v = 0; v < levels.start_of(1); ++v)
      VECSHAP_UNROLLED(q, Q) store(levels.frame(q) + v * kLanes, splat(job.weights[q]));
    for (size_t level = 0; level < last; ++level) levels.down(level);
    for (size_t v = levels.start_of(last); v < levels.start_of(last + 1); ++v) {
      const Vec* fields = levels.fields(v);
      levels.finish(v, levels.coefficients_of(v), [&](int, int side) { return fields[2 + side]; });
    }
    for (size_t level = last; level-- > 0;) levels.up(level);
  }

 private:
  /// At each point: the chance of side 0, and the factor on the difference of the sides' means.
  struct Coefficients {
    Vec p[Q], credit[Q];
  };

  VECSHAP_INLINE explicit SoftLevels(const LevelJob& job)
      : job_(job),
        bundle_(job.bundle),
        // Packing writes a whole vector, and an odd stride avoids cache conflicts.
        stride_(((bundle_.n_splits / kLanes + 1) | 1) * kLanes),
        saved_(reinterpret_cast<Coefficients*>(job.scratch + (Q + 1) * stride_)) {}

  VECSHAP_INLINE size_t start_of(size_t level) const {
    return level ? bundle_.level_ends[level - 1] : 0;
  }
  /// [split]: its reach on the way down, and its mean on the way up.
  VECSHAP_INLINE double* frame(int q) const { return job_.scratch + (q + 1) * stride_; }
  VECSHAP_INLINE const Vec* fields(size_t v) const {
    return reinterpret_cast<const Vec*>(bundle_.fields) + 4 * v;
  }

  VECSHAP_INLINE Coefficients coefficients_of(size_t v) const {
    // The next bundle follows this one in memory, and is about as large.
    prefetch(bundle_.inner, 6 * kVectorBytes, 6 * kVectorBytes * v);
    const Vec share = fields(v)[0], z = fields(v)[1];
    const uint8_t* light = job_.follows + 1 + v * kLanes;
    const Vec surprise = select(flagged_lanes(light), 1 - share,
                                keep(flagged_lanes(light + bundle_.n_splits), -share));
    // One division serves all the points. Their chances are too far from zero to underflow.
    Vec chance[Q], product[Q];
    VECSHAP_UNROLLED(q, Q) {
      chance[q] = job_.points[q] * (1 - z) + z;
      product[q] = q ? product[q - 1] * chance[q] : chance[q];
    }
    Vec rest = 1 / product[Q - 1];
    Coefficients coefficients;
    VECSHAP_UNROLLED(i, Q) {
      const int q = Q - 1 - i;
      const Vec inverse = q ? rest * product[q - 1] : rest, scaled = surprise * inverse;
      rest *= chance[q];
      coefficients.p[q] = scaled * job_.points[q] + share;
      coefficients.credit[q] = scaled * inverse * load(frame(q) + v * kLanes);
    }
    return coefficients;
  }

  VECSHAP_INLINE void down(size_t level) const {
    size_t child = start_of(level + 1) * kLanes;
    for (size_t v = start_of(level), end = start_of(level + 1); v < end; ++v) {
      const Coefficients coefficients = coefficients_of(v);
      const unsigned light = bundle_.inner[2 * v], heavy = bundle_.inner[2 * v + 1];
      const size_t second = child + count_lanes(light);
      VECSHAP_UNROLLED(q, Q) {
        saved_[v].p[q] = coefficients.p[q];
        saved_[v].credit[q] = coefficients.credit[q];
        const Vec reach = load(frame(q) + v * kLanes), to_light = reach * coefficients.p[q];
        store(frame(q) + child, pack(light, to_light));
        store(frame(q) + second, pack(heavy, reach - to_light));
      }
      child = second + count_lanes(heavy);
    }
    VECSHAP_UNROLLED(q, Q) store(frame(q) + child, Vec{});
  }

  VECSHAP_INLINE void up(size_t level) const {
    size_t child = start_of(level + 1) * kLanes;
    for (size_t v = start_of(level), end = start_of(level + 1); v < end; ++v) {
      const unsigned inner[2] = {bundle_.inner[2 * v], bundle_.inner[2 * v + 1]};
      const size_t starts[2] = {child, child + count_lanes(inner[0])};
      const Vec values[2] = {fields(v)[2], fields(v)[3]};
      finish(v, saved_[v], [&](int q, int side) {
        return unpack(inner[side], load(frame(q) + starts[side]), values[side]);
      });
      child = starts[1] + count_lanes(inner[1]);
    }
  }

  template <typename Mean>
  VECSHAP_INLINE void finish(size_t v, const Coefficients& coefficients, Mean&& mean) const {
    Vec sum = {};
    VECSHAP_UNROLLED(q, Q) {
      const Vec heavy = mean(q, 1), delta = mean(q, 0) - heavy;
      store(frame(q) + v * kLanes, coefficients.p[q] * delta + heavy);
      sum += coefficients.credit[q] * delta;
    }
    store(job_.scratch + v * kLanes, sum * fields(v)[1]);
  }

  const LevelJob job_;
  const Bundle bundle_;
  const size_t stride_;
  Coefficients* const saved_;
};

template <int Q = 1>
void soft_levels(const LevelJob& shared_job) {
  if constexpr (Q < kMaxPoints) {
    if (shared_job.n_points > Q) return soft_levels<Q + 1>(shared_job);
  }
  const LevelJob job = shared_job;
  const Bundle bundle = job.bundle;
  uint8_t* follows = job.follows + 1;
  follows[-1] = 1;  // A player's first split has previous edge -1, which every row follows.
  for (size_t first = 0; first < bundle.n_splits; first += kLanes) {
    VECSHAP_UNROLLED(lane, kLanes) {
      const size_t i = first + lane;
      const LevelSplit split = bundle.splits[i];
      follow_row(job.goes_left[split.literal >> 1], split.literal, follows[split.previous_edge],
                 follows[i], follows[bundle.n_splits + i]);
    }
  }
  SoftLevels<Q>::run(job);
  for (size_t first = 0; first < bundle.n_splits; first += kLanes) {
    VECSHAP_UNROLLED(i, kLanes) job.sums[bundle.targets[first + i]] += job.scratch[first + i];
  }
}

}  // namespace vecshap::VECSHAP_TARGET
