// Interventional values of one row. It visits only the splits that the row can reach together with
// some background row, level by level, so that few branches depend on the data.
#pragma once

#include "cpu/kernels/routing.hpp"

namespace vecshap::VECSHAP_TARGET {

/// For a chunk of up to `NWords` * 64 background rows, and up to `Players` players on a path.
template <int NWords, int Players>
class RowMatcher {
 public:
  static void run(const RowMatchJob& job) {
    RowMatcher matcher(job);
    // The hardware prefetcher cannot predict the order of the visits.
    prefetch(job.splits, job.n_splits * sizeof(Split));
    prefetch(job.conditions, job.n_splits * sizeof(Condition));
    for (size_t i = 0; i < matcher.n_visits_; ++i) matcher.enter(matcher.visits_[i]);
    for (size_t i = 0; i < matcher.n_leaves_; ++i) matcher.credit(matcher.leaves_[i]);
    for (size_t i = matcher.n_visits_; i-- > 0;) matcher.leave(matcher.visits_[i]);
  }

 private:
  static constexpr int kSize = kLanesOf<Pattern>, kColumns = Players / kLanes;

  /// A node that the walk has reached. A player's position is its rank on the path.
  struct Visit {
    uint64_t matches[NWords];  ///< Background rows that satisfy each player that the row fails.
    int32_t node, parent;      ///< At a leaf, `node` is its side.
    uint32_t failed;           ///< The positions that the row fails.
    uint32_t n_players;
  };
  /// Entry -1 is a dummy: the root's parent, and the previous split of a player that has none.
  struct AtSplit {
    /// [background row]: the positions that it fails, among those that the row satisfies.
    Vector<Pattern> patterns[64 * NWords / kSize];
    Vec credit[kColumns];  ///< [position], from the leaves below.
    uint64_t followers[2][NWords];
    uint32_t position;
  };
  static_assert(sizeof(AtSplit) + 2 * sizeof(Visit) <= kRowMatchBytes);

  VECSHAP_INLINE explicit RowMatcher(const RowMatchJob& job)
      : job_(job),
        at_(static_cast<AtSplit*>(job.scratch) + 1),
        visits_(reinterpret_cast<Visit*>(at_ + job.n_splits)),
        leaves_(visits_ + job.n_splits + 1) {
    at_[-1] = {};
    visits_[0] = {{}, 0, -1, 0, 0};
    VECSHAP_UNROLLED(w, NWords) {
      const size_t n = job.n_background - min_of<size_t>(job.n_background, 64 * w);
      at_[-1].followers[1][w] = visits_[0].matches[w] =
          n < 64 ? (uint64_t{1} << n) - 1 : ~uint64_t{};
    }
  }

  VECSHAP_INLINE void enter(const Visit visit) {
    const Split& split = job_.splits[visit.node];
    const Condition condition = job_.conditions[split.literal >> 1];
    const AtSplit& previous = at_[split.previous_edge >> 1];
    AtSplit& here = at_[visit.node];
    const uint32_t is_new = split.previous_edge < 0;
    const uint32_t bit = 1 << (here.position = previous.position + is_new * visit.n_players);
    const bool left = job_.row.wide_keys ? goes_left<int64_t>(job_.row, condition, 0)
                                         : goes_left<int32_t>(job_.row, condition, 0);
    uint8_t follows[2];
    follow_row(left, split.literal, !(visit.failed & bit), follows[0], follows[1]);

    uint64_t followers[2][NWords];
    VECSHAP_UNROLLED(w, NWords) {
      const uint64_t alive = previous.followers[split.previous_edge & 1][w];
      const uint64_t light = route_word(condition, w) ^ -uint64_t(split.literal & 1);
      VECSHAP_UNROLLED(side, 2)
      here.followers[side][w] = followers[side][w] = alive & (side ? ~light : light);
      const uint64_t diverging =
          (followers[0][w] & -uint64_t{follows[1]}) | (followers[1][w] & -uint64_t{follows[0]});
      VECSHAP_UNROLLED(part, 64 / kSize) {
        const int i = w * 64 / kSize + part;
        here.patterns[i] =
            add_where(static_cast<RowBits>(diverging >> part * kSize),
                      at_[visit.parent].patterns[i], Vector<Pattern>{} + static_cast<Pattern>(bit));
      }
    }
    for (Vec& credit : here.credit) credit = Vec{};

    VECSHAP_UNROLLED(side, 2) {
      const uint32_t is_leaf = split.child[side] < 0;
      Visit& next = is_leaf ? leaves_[n_leaves_] : visits_[n_visits_];
      uint64_t any = 0;
      VECSHAP_UNROLLED(w, NWords)
      any |= next.matches[w] = visit.matches[w] & (followers[side][w] | -uint64_t{follows[side]});
      next.node = split.child[side] + is_leaf * (1 + side);
      next.parent = visit.node;
      next.failed = visit.failed | (bit & (follows[side] - 1));
      next.n_players = visit.n_players + is_new;
      n_visits_ += (any != 0) & !is_leaf;
      n_leaves_ += (any != 0) & (split.value[side] != 0);
    }
  }

  VECSHAP_INLINE uint64_t route_word(const Condition& condition, int w) const {
    RowBits tiles[2] = {};
    VECSHAP_UNROLLED(i, 2) {
      const size_t first = 64 * w + kTileRows * i;
      if (first < job_.n_background)
        route_condition(job_.background, condition, (job_.background_begin + first) / kTileRows, 1,
                        &tiles[i]);
    }
    return tiles[0] | uint64_t{tiles[1]} << kTileRows;
  }

  VECSHAP_INLINE void credit(const Visit& leaf) const {
    AtSplit& parent = at_[leaf.parent];
    const int n_failed = count_bits(leaf.failed);
    // If the row fails no player, the loss is never used, so any row of weights will do.
    const double* to_gain = job_.coalition_weights[n_failed].weights - 1;
    const double* to_lose = job_.coalition_weights[n_failed - (n_failed > 0)].weights;
    Vec gains[kColumns] = {};
    double loss = 0;
    VECSHAP_UNROLLED(w, NWords) {
      for (uint64_t bits = leaf.matches[w]; bits; bits &= bits - 1) {
        const size_t background_row = 64 * w + __builtin_ctzll(bits);
        const unsigned pattern =
            reinterpret_cast<const Pattern*>(parent.patterns)[background_row] & ~leaf.failed;
        const int n = count_bits(pattern);
        const Vec share = splat(job_.weights[background_row]) * splat(to_gain[n]);
        loss += job_.weights[background_row] * to_lose[n];
        VECSHAP_UNROLLED(c, kColumns)
        gains[c] = add_where(low_lanes(pattern >> c * kLanes), gains[c], share);
      }
    }
    const double value = job_.splits[leaf.parent].value[leaf.node];
    VECSHAP_UNROLLED(c, kColumns)
    parent.credit[c] +=
        select(low_lanes(leaf.failed >> c * kLanes), splat(-loss), gains[c]) * value;
  }

  VECSHAP_INLINE void leave(const Visit& visit) const {
    const Split& split = job_.splits[visit.node];
    const AtSplit& here = at_[visit.node];
    VECSHAP_UNROLLED(c, kColumns) at_[visit.parent].credit[c] += here.credit[c];
    const double credit = reinterpret_cast<const double*>(here.credit)[here.position];
    *sums_at(job_.sums, 0, split.slot) += credit * (split.previous_edge < 0);
  }

  const RowMatchJob job_;
  AtSplit* const at_;
  Visit *const visits_, *const leaves_;
  size_t n_visits_ = 1, n_leaves_ = 0;
};

template <int NWords = 1>
void match_row(const RowMatchJob& job) {
  if constexpr (NWords < kChunkWords) {
    if (job.n_background > 64 * NWords) return match_row<2 * NWords>(job);
  }
  job.max_players <= 8 ? RowMatcher<NWords, 8>::run(job)
                       : RowMatcher<NWords, kMaxRowMatchPlayers>::run(job);
}

}  // namespace vecshap::VECSHAP_TARGET
