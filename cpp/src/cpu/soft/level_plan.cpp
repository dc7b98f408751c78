#include "cpu/soft/level_plan.hpp"

#include <algorithm>

#include "game/condition_list.hpp"
#include "game/quadrature.hpp"

namespace vecshap {
namespace {

// A bundle's scratch should fit in the cache, yet be wide: each level wastes half a vector.
constexpr size_t kBundleSplits = 512, kMinWidth = 40, kMaxBundleSplits = 1 << 16;
constexpr size_t kConditionSetSize = 4096, kStoreSplits = 1 << 17;

/// The pieces of one bundle.
struct PieceGroup {
  Span<const Piece*> pieces;
  size_t n_splits, n_levels;
};

size_t n_points(const Piece* piece) { return points_for(piece->max_players); }

/// Pieces are sorted by their number of quadrature points, and a bundle uses its last piece's. So
/// it ends before a piece that needs about half as many again as its first.
PieceGroup group_from(const Piece* const* first, const Piece* const* end) {
  PieceGroup group{{first, 0}, 0, 0};
  for (auto next = first; next < end && 2 * n_points(*next) <= 3 * n_points(*first) + 1; ++next) {
    ++group.pieces.size;
    group.n_splits += (*next)->splits.size;
    group.n_levels = std::max(group.n_levels, (*next)->n_levels());
    if (group.n_splits >= std::clamp(kMinWidth * group.n_levels, kBundleSplits, kMaxBundleSplits))
      break;
  }
  return group;
}

std::vector<std::vector<PieceGroup>> groups_by_store(const std::vector<const Piece*>& pieces) {
  std::vector<std::vector<PieceGroup>> stores;
  size_t in_store = kStoreSplits;
  for (auto next = pieces.data(), end = next + pieces.size(); next < end;) {
    const PieceGroup group = group_from(next, end);
    next += group.pieces.size;
    if (in_store >= kStoreSplits) {
      stores.emplace_back();
      in_store = 0;
    }
    stores.back().push_back(group);
    in_store += group.n_splits;
  }
  return stores;
}

}  // namespace

class LevelPlan::Writer {
 public:
  Writer(Store& store, const std::vector<PieceGroup>& groups, size_t slots_per_output)
      : store_(store), slots_per_output_(slots_per_output) {
    constexpr size_t kPerSplit = sizeof(LevelSplit) + sizeof(int32_t) + 4 * sizeof(double) + 1;
    size_t bytes = 0;
    for (const PieceGroup& group : groups)
      bytes += kPerSplit * (group.n_splits + group.n_levels * (lanes_ - 1)) +
               group.n_levels * sizeof(int32_t) + 5 * kMaxVectorBytes;
    free_ = store.memory.reserve(bytes);
    store.condition_sets.emplace_back();
  }

  void write(const PieceGroup& group) {
    if (numeric_.all().size + categorical_.all().size > kConditionSetSize) {
      close_condition_set();
      store_.condition_sets.emplace_back();
    }
    list_members(group);
    Bundle bundle{};
    bundle.n_levels = group.n_levels;
    bundle.level_ends = order_by_level(group.n_levels);
    bundle.n_splits = order_.size();
    copy_splits(bundle);
    store_.bundles.push_back({bundle, &condition_set(), group.pieces[group.pieces.size - 1]});
  }

  void close_condition_set() {
    const Span<Condition> numeric = numeric_.all(), categorical = categorical_.all();
    std::vector<Condition>& all = condition_set().conditions;
    all.resize(categorical.size + numeric.size);
    std::copy_n(
        numeric.data, numeric.size,
        std::reverse_copy(categorical.data, categorical.data + categorical.size, all.begin()));
    condition_set().n_categorical = categorical.size;
    numeric_.clear();
    categorical_.clear();
  }

 private:
  /// A piece of the bundle, and where its entries start in `places_` and `conditions_`.
  struct Member {
    const Split* splits;
    int32_t first_place, first_condition, first_slot;
  };
  struct Source {
    int32_t member, split;  ///< `member` is -1 for a padding lane.
  };

  ConditionSet& condition_set() { return store_.condition_sets.back(); }

  template <typename T>
  T* take(size_t size) {
    T* taken = reinterpret_cast<T*>(free_);
    free_ += divide_up(size * sizeof(T), kMaxVectorBytes) * kMaxVectorBytes;
    return taken;
  }

  void list_members(const PieceGroup& group) {
    members_.clear();
    conditions_.clear();
    int32_t n_places = 0;
    for (size_t i = 0; i < group.pieces.size; ++i) {
      const Piece& piece = *group.pieces[i];
      members_.push_back({piece.splits.data, n_places, static_cast<int32_t>(conditions_.size()),
                          static_cast<int32_t>(piece.output * slots_per_output_)});
      n_places += static_cast<int32_t>(piece.splits.size);
      for (size_t j = 0; j < piece.conditions.size; ++j) {
        const Condition& condition = piece.conditions[j];
        conditions_.push_back(condition.categorical ? ~categorical_.index_of(condition)
                                                    : numeric_.index_of(condition));
      }
    }
    places_.resize(n_places);
  }

  /// Fills `order_` and `inner_`, and returns the levels' ends.
  const int32_t* order_by_level(size_t n_levels) {
    int32_t* ends = take<int32_t>(n_levels);
    order_.resize(places_.size() + n_levels * lanes_);
    inner_.clear();
    size_t size = 0, first = 0;
    for (; size < members_.size(); ++size) order_[size] = {static_cast<int32_t>(size), 0};
    for (size_t level = 0; level < n_levels; ++level) {
      for (; size % lanes_; ++size) order_[size] = {-1, 0};
      ends[level] = static_cast<int32_t>(size / lanes_);
      for (const size_t end = size; first < end; first += lanes_) size = add_children(first, size);
    }
    order_.resize(size);
    return ends;
  }

  /// Lists the children of one vector of splits from `size` on, and returns the new size.
  size_t add_children(size_t first, size_t size) {
    Source children[2][kMaxLanes];
    for (size_t lane = 0; lane < lanes_; ++lane) {
      const auto [member, split] = order_[first + lane];
      for (const int side : {0, 1})
        children[side][lane] = {member,
                                member < 0 ? -1 : members_[member].splits[split].child[side]};
    }
    for (const auto& own : children) {
      unsigned inner = 0;
      for (size_t lane = 0; lane < lanes_; ++lane) {
        order_[size] = own[lane];
        size += own[lane].split >= 0;
        inner |= unsigned{own[lane].split >= 0} << lane;
      }
      inner_.push_back(inner);
    }
    return size;
  }

  void copy_splits(Bundle& bundle) {
    const auto n = static_cast<int32_t>(bundle.n_splits);
    auto* splits = take<LevelSplit>(n);
    auto* fields = take<double>(4 * bundle.n_splits);
    auto* targets = take<int32_t>(n);
    auto* inner = take<uint8_t>(inner_.size());
    std::copy(inner_.begin(), inner_.end(), inner);
    const Split padding{0.5, 1, {0, 0}, {-1, -1}, 0, 0, -1, 0};
    for (int32_t i = 0; i < n; ++i) {
      const Source source = order_[i];
      const Member& member = members_[std::max(source.member, 0)];
      const Split& split = source.member < 0 ? padding : member.splits[source.split];
      int32_t* places = &places_[member.first_place];
      if (source.member >= 0) places[source.split] = i;
      const int32_t edge = std::max(split.previous_edge, 0),
                    previous = places[edge / 2] + edge % 2 * n;
      splits[i] = {2 * conditions_[member.first_condition + split.literal / 2] + split.literal % 2,
                   previous | split.previous_edge >> 31};
      targets[i] = (member.first_slot + split.slot) * kSumCopies + i % kSumCopies;
      const size_t lane = i & (lanes_ - 1);
      double* own = fields + 4 * (i - lane) + lane;
      own[0] = split.share;
      own[lanes_] = split.z;
      own[2 * lanes_] = split.value[0];
      own[3 * lanes_] = split.value[1];
    }
    bundle.splits = splits;
    bundle.fields = fields;
    bundle.targets = targets;
    bundle.inner = inner;
  }

  Store& store_;
  const size_t slots_per_output_, lanes_ = kernels().lanes;
  std::byte* free_;
  ConditionList numeric_, categorical_;
  std::vector<Member> members_;
  std::vector<Source> order_;
  std::vector<int32_t> places_, conditions_;  ///< Indexes in the bundle, and in its condition set.
  std::vector<uint8_t> inner_;
};

LevelPlan::LevelPlan(const Plan& plan, size_t slots_per_output, const RunOptions& options) {
  constexpr double kCyclesPerSplit = 50;
  std::vector<const Piece*> pieces;
  for (const Piece& piece : plan.pieces) pieces.push_back(&piece);
  std::stable_sort(pieces.begin(), pieces.end(),
                   [](const Piece* a, const Piece* b) { return n_points(a) < n_points(b); });
  const std::vector<std::vector<PieceGroup>> groups = groups_by_store(pieces);
  stores_.resize(groups.size());
  run_tasks(groups.size(), kCyclesPerSplit * plan.n_splits, options, [&](Worker& worker) {
    while (const auto task = worker.next_task()) {
      Writer writer(stores_[*task], groups[*task], slots_per_output);
      for (const PieceGroup& group : groups[*task]) {
        writer.write(group);
        worker.spend(kCyclesPerSplit * group.n_splits);
      }
      writer.close_condition_set();
    }
  });
  for (const Store& store : stores_)
    bundles.insert(bundles.end(), store.bundles.begin(), store.bundles.end());
}

}  // namespace vecshap
