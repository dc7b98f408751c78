// Path-dependent values and interactions, with rows in the lanes. docs/algorithms.md derives the
// recurrences and defines reach, mean, surprise, slope, gain and ratio.
#pragma once

#include "cpu/kernels/simd.hpp"

namespace vecshap::VECSHAP_TARGET {

VECSHAP_INLINE int child_frame(const Split& split, int side) {
  return (split.frame | 1) + 1 + side;
}

/// N quadrature points in a vector.
template <int N>
struct PointRun {
  using Points = typename VectorOf<double, N * sizeof(double)>::Type;

  VECSHAP_INLINE PointRun(const double* points, const double* weights) {
    __builtin_memcpy(&t, points, sizeof t);
    __builtin_memcpy(&w, weights, sizeof w);
  }
  /// The chance that a row passes a player's splits so far, if it satisfies them.
  VECSHAP_INLINE Points chance(double z) const { return (1 - t) * z + t; }

  Points t, w;
};

/// One tree at Q quadrature points. A node's frame holds its reach on the way down, and its mean
/// on the way up.
template <typename Real, int Q, bool WithPairs>
class SoftTree {
 public:
  static void run(const SoftTreeJob& job) {
    SoftTree tree(job);
    for (int q = 0; q < Q; q += kChunk) tree.compute_coefficients(q);
    for (size_t first = 0; first < job.n_rows; first += kTileRows) tree.run_tile(first);
  }

 private:
  using Vec = Vector<Real>;
  static constexpr int kRows = kLanesOf<Real>;
  // Rounded up so that the coefficients are computed in whole, short vectors.
  static constexpr int kPadded = Q <= 2 ? 2 : Q <= 4 ? 4 : 8;
  static constexpr int kChunk = kPadded < kLanes ? kPadded : kLanes;
  using Points = typename PointRun<kChunk>::Points;
  using Rounded = typename VectorOf<Real, kChunk * sizeof(Real)>::Type;
  static constexpr int kStride = 2 * kPadded;

  /// A split, ready for a tile. `scale` multiplies its surprise.
  struct Node {
    const Real* slope;
    const Real* gain;
    const RowBits *light_rows, *heavy_rows;
    Vec light_surprise, heavy_surprise;
    double* sums;
    size_t index;

    VECSHAP_INLINE Vec surprise(int i) const {
      return select(lanes_at<Real>(light_rows, i), light_surprise,
                    keep(lanes_at<Real>(heavy_rows, i), heavy_surprise));
    }
  };

  explicit SoftTree(const SoftTreeJob& job)
      : job_(job),
        n_tiles_((job.n_rows + kTileRows - 1) / kTileRows),
        frame_size_(Q * vectors_from(0)) {
    VECSHAP_UNROLLED(q, Q) failed_ratio_[q] = -1 / (1 - job.points[q]);
  }

  int vectors_from(size_t first) const {
    return (min_of<size_t>(kTileRows, job_.n_rows - first) + kRows - 1) / kRows;
  }

  void compute_coefficients(int first) {
    const PointRun<kChunk> run(job_.points + first, job_.weights + first);
    for (size_t i = 0; i < job_.n_splits; ++i) {
      const Split& split = job_.splits[i];
      const auto write = [&](double* array, int half, Points x) {
        Real* out = reinterpret_cast<Real*>(array) + i * kStride + half * kPadded + first;
        *reinterpret_cast<Rounded*>(out) = __builtin_convertvector(x, Rounded);
      };
      const Points inverse = 1 / run.chance(split.z);
      write(job_.coefficients, 0, run.t * inverse);
      write(job_.coefficients, 1, run.w * split.z * inverse * inverse);
      if constexpr (WithPairs) {
        VECSHAP_UNROLLED(side, 2) {
          const double z = split.z * (side ? 1 - split.share : split.share);
          if (split.child[side] >= 0) write(job_.ratios, side, (1 - z) / run.chance(z));
        }
      }
    }
  }

  void run_tile(size_t first) {
    n_vectors_ = vectors_from(first);
    edges_ = job_.edges + first / kTileRows;
    sums_ = sums_at(job_.sums, first, 0);
    for (int i = 0; i < n_vectors_ * Q; ++i) frame(0)[i] = splat<Real>(1);
    for (const uint32_t *step = job_.steps, *end = step + job_.n_steps; step < end; ++step) {
      const size_t split = *step >> kStepBits;
      // clang-format off
      switch (*step % (1 << kStepBits)) {
        case 3 * kLeaf + kLeaf: up<kLeaf, kLeaf>(split); break;
        case 3 * kLeaf + kStump: up<kLeaf, kStump>(split); break;
        case 3 * kLeaf + kDeep: up<kLeaf, kDeep>(split); break;
        case 3 * kStump + kLeaf: up<kStump, kLeaf>(split); break;
        case 3 * kStump + kStump: up<kStump, kStump>(split); break;
        case 3 * kStump + kDeep: up<kStump, kDeep>(split); break;
        case 3 * kDeep + kLeaf: up<kDeep, kLeaf>(split); break;
        case 3 * kDeep + kStump: up<kDeep, kStump>(split); break;
        case 3 * kDeep + kDeep: up<kDeep, kDeep>(split); break;
        case kDown + 1: down<true, false>(split); break;
        case kDown + 2: down<false, true>(split); break;
        case kDown + 3: down<true, true>(split); break;
        default: __builtin_unreachable();
      }
      // clang-format on
    }
  }

  VECSHAP_INLINE Vec* frame(size_t index) const {
    return reinterpret_cast<Vec*>(job_.frames) + index * frame_size_;
  }

  VECSHAP_INLINE Node node(size_t index, double scale = 1) const {
    const Split& split = job_.splits[index];
    const Real* coefficients = reinterpret_cast<const Real*>(job_.coefficients) + index * kStride;
    const RowBits* rows = edges_ + 2 * index * n_tiles_;
    return {coefficients,
            coefficients + kPadded,
            rows,
            rows + n_tiles_,
            splat<Real>((1 - split.share) * scale),
            splat<Real>(-split.share * scale),
            sums_ + split.slot * job_.sums.slot_stride,
            index};
  }

  /// What the upward step needs of one child.
  template <ChildKind Kind>
  struct Child {
    Node stump;
    Vec base;
    const Vec* means;

    VECSHAP_INLINE Child(const SoftTree& tree, const Split& parent, int side) {
      if constexpr (Kind == kLeaf) base = splat<Real>(parent.value[side]);
      if constexpr (Kind == kDeep) means = tree.frame(child_frame(parent, side));
      if constexpr (Kind == kStump) {
        // Scaling a stump's surprise by its leaves' difference leaves two FMAs for each point.
        const Split& split = tree.job_.splits[parent.child[side]];
        const double delta = split.value[0] - split.value[1];
        stump = tree.node(parent.child[side], delta);
        base = splat<Real>(split.value[1] + split.share * delta);
      }
    }
    VECSHAP_INLINE Vec surprise(int i) const { return Kind == kStump ? stump.surprise(i) : Vec{}; }
    VECSHAP_INLINE Vec mean(int i, int q, Vec surprise) const {
      if constexpr (Kind == kLeaf) return base;
      if constexpr (Kind == kStump) return surprise * stump.slope[q] + base;
      if constexpr (Kind == kDeep) return means[i * Q + q];
    }
  };

  template <bool Light, bool Heavy>
  VECSHAP_INLINE void down(size_t index) const {
    const Split& split = job_.splits[index];
    const Node here = node(index);
    const Vec share = splat<Real>(split.share);
    const Vec* __restrict reach = frame(split.frame);
    Vec* __restrict light = frame(child_frame(split, 0));
    Vec* __restrict heavy = frame(child_frame(split, 1));
    for (int i = 0, n = n_vectors_; i < n; ++i) {
      const Vec surprise = here.surprise(i);
      VECSHAP_UNROLLED(q, Q) {
        const Vec to_light = reach[i * Q + q] * (surprise * here.slope[q] + share);
        if (Light) light[i * Q + q] = to_light;
        if (Heavy) heavy[i * Q + q] = reach[i * Q + q] - to_light;
      }
    }
  }

  template <ChildKind Light, ChildKind Heavy>
  VECSHAP_INLINE void up(size_t index) const {
    const Split& split = job_.splits[index];
    const Node here = node(index);
    const Child<Light> light(*this, split, 0);
    const Child<Heavy> heavy(*this, split, 1);
    const Vec share = splat<Real>(split.share);
    Vec* __restrict own = frame(split.frame);
    for (int i = 0, n = n_vectors_; i < n; ++i) {
      const Vec surprise = here.surprise(i);
      const Vec light_surprise = light.surprise(i), heavy_surprise = heavy.surprise(i);
      Vec reach_delta[Q], light_reach[Q], heavy_reach[Q];
      VECSHAP_UNROLLED(q, Q) {
        const Vec reach = own[i * Q + q], p = surprise * here.slope[q] + share;
        const Vec heavy_mean = heavy.mean(i, q, heavy_surprise);
        const Vec delta = light.mean(i, q, light_surprise) - heavy_mean;
        own[i * Q + q] = p * delta + heavy_mean;
        reach_delta[q] = reach * delta;
        light_reach[q] = reach * p;
        heavy_reach[q] = reach - light_reach[q];
      }
      credit(here, i, surprise, reach_delta);
      if constexpr (Light == kStump) credit(light.stump, i, light_surprise, light_reach);
      if constexpr (Heavy == kStump) credit(heavy.stump, i, heavy_surprise, heavy_reach);
    }
  }

  VECSHAP_INLINE void credit(const Node& node, int i, Vec surprise, const Vec* reach_delta) const {
    Vec sum = reach_delta[0] * node.gain[0];
    VECSHAP_UNROLLED(q, Q - 1) sum += reach_delta[q + 1] * node.gain[q + 1];
    add_to(node.sums + i * kRows, surprise * sum);
    if constexpr (WithPairs) credit_pairs(node.index, i, surprise, reach_delta, node.gain);
  }

  VECSHAP_INLINE void credit_pairs(size_t index, int i, Vec surprise, const Vec* reach_delta,
                                   const Real* gain) const {
    // The ratio of a player that the row has failed is the same for every partner.
    Vec terms[Q], if_failed = {};
    VECSHAP_UNROLLED(q, Q) {
      terms[q] = reach_delta[q] * gain[q];
      if_failed += terms[q] * failed_ratio_[q];
    }
    const Partner* const end = job_.partners + job_.partner_offsets[index + 1];
    const Real* const all_ratios = reinterpret_cast<const Real*>(job_.ratios);
    const RowBits* const edges = edges_;
    const size_t n_tiles = n_tiles_, slot_stride = job_.sums.slot_stride;
    double* const sums = sums_ + i * kRows;
    for (const Partner* partner = job_.partners + job_.partner_offsets[index]; partner < end;
         ++partner) {
      const Real* ratios = all_ratios + partner->edge * size_t{kPadded};
      Vec if_followed = terms[0] * ratios[0];
      VECSHAP_UNROLLED(q, Q - 1) if_followed += terms[q + 1] * ratios[q + 1];
      const auto follows = lanes_at<Real>(edges + partner->edge * n_tiles, i);
      add_to(sums + partner->slot * slot_stride,
             surprise * select(follows, if_followed, if_failed));
    }
  }

  const SoftTreeJob job_;
  const size_t n_tiles_, frame_size_;
  Real failed_ratio_[Q];
  int n_vectors_ = 0;
  const RowBits* edges_ = nullptr;
  double* sums_ = nullptr;
};

template <typename Real, int Q = 1>
void soft_tree(const SoftTreeJob& job) {
  if constexpr (Q < kMaxPoints) {
    if (job.n_points > Q) return soft_tree<Real, Q + 1>(job);
  }
  job.partner_offsets ? SoftTree<Real, Q, true>::run(job) : SoftTree<Real, Q, false>::run(job);
}

}  // namespace vecshap::VECSHAP_TARGET
