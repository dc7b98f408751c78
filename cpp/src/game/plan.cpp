#include "game/plan.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <mutex>
#include <utility>

#include "game/condition_list.hpp"
#include "runtime/huge_pages.hpp"
#include "runtime/parallel.hpp"

namespace vecshap {
namespace {

constexpr int32_t kPieceSplits = 256;

/// One output of one tree, with what the plan needs to know about each branch.
class ScalarTree {
 public:
  struct BranchInfo {
    double constant;  ///< The value of all leaves below, or NaN if they differ.
    int32_t parent, depth;
    int32_t size;  ///< The splits of its subtree that are in the same piece.
    bool starts_piece;
  };

  struct Edge {
    int32_t branch;
    int side;
  };

  explicit ScalarTree(const Game& game)
      : model_(game.model()), has_background_(game.has_background()) {}

  void read_shape(const Tree& tree) {
    root_ = tree.root;
    infos_.resize(tree.n_branches + 1);  // Writes for leaves go to a dummy last entry.
    infos_[0].parent = -1;
    infos_[0].depth = 0;
    for (int32_t i = 0; i < tree.n_branches; ++i) {
      for (const int32_t child : model_.branches[root_ + i].child) {
        BranchInfo& below = infos_[child < 0 ? tree.n_branches : child - root_];
        below.parent = root_ + i;
        below.depth = infos_[i].depth + 1;
      }
    }
    infos_.pop_back();
  }

  /// Returns the branches that start a piece.
  const std::vector<int32_t>& read_output(size_t k, double leaf_limit) {
    k_ = k;
    leaf_limit_ = leaf_limit;
    choose_offset();
    choose_lone_leaves();
    starts_.clear();
    for (int32_t node = root_ + static_cast<int32_t>(infos_.size()) - 1; node >= root_; --node) {
      const auto [left, right] = model_.branches[node].child;
      BranchInfo& info = infos_[node - root_];
      const bool is_constant = constant(left) == constant(right);
      info.constant = is_constant ? constant(left) : std::numeric_limits<double>::quiet_NaN();
      info.size = is_constant ? 0 : 1 + size_within(left) + size_within(right);
      // A piece repeats the path above it, which must stay a small part of its work.
      info.starts_piece =
          node == root_ ? !is_constant : info.size >= std::max(kPieceSplits, 8 * info.depth);
      if (info.starts_piece) starts_.push_back(node);
    }
    return starts_;
  }

  double leaf_limit() const { return leaf_limit_; }
  /// The edges to leaves that are left out of the other pieces, to be pieces of their own.
  const std::vector<Edge>& lone_leaves() const { return lone_leaves_; }
  double lone_value(Edge edge) const { return leaf_at(edge) - offset_; }

  const BranchInfo& operator[](int32_t node) const { return infos_[node - root_]; }
  int lighter_side(int32_t node) const {
    return model_.branches[node].cover[1] < model_.branches[node].cover[0];
  }
  int32_t size_within(int32_t node) const {
    return node < 0 || (*this)[node].starts_piece ? 0 : (*this)[node].size;
  }
  /// The value in its parent's piece of a leaf, a constant subtree or the root of another piece.
  double leaf_value(int32_t node) const {
    return std::isnan(constant(node)) ? 0 : constant(node) - offset_;
  }

 private:
  double leaf_at(Edge edge) const {
    return model_.leaf(~model_.branches[edge.branch].child[edge.side])[k_];
  }

  double constant(int32_t node) const {
    if (node >= 0) return (*this)[node].constant;
    const double value = model_.leaf(~node)[k_];
    return !lone_leaves_.empty() && std::abs(value) > leaf_limit_ ? offset_ : value;
  }

  // Subtracting a typical leaf from all leaves saves digits when they share a large offset. Where
  // most leaves are equal it makes them zero, and those are skipped.
  void choose_offset() {
    int32_t heaviest = root_;
    while (heaviest >= 0) heaviest = model_.branches[heaviest].child[1 - lighter_side(heaviest)];
    offset_ = model_.leaf(~heaviest)[k_];
    if (std::abs(offset_) > leaf_limit_) offset_ = 0;
  }

  // The soft tree mixes sibling leaves, and matching, which serves a background, does not.
  void choose_lone_leaves() {
    constexpr size_t kMaxGrowth = 64;  // Each repeats its path, which is quadratic in a long chain.
    lone_leaves_.clear();
    if (has_background_ || std::isinf(leaf_limit_)) return;
    size_t n_splits = 0;
    for (int32_t node = root_; node < root_ + static_cast<int32_t>(infos_.size()); ++node) {
      for (const int side : {0, 1}) {
        if (model_.branches[node].child[side] >= 0) continue;
        if (std::abs(leaf_at({node, side})) <= leaf_limit_) continue;
        lone_leaves_.push_back({node, side});
        n_splits += (*this)[node].depth + 1;
      }
    }
    if (n_splits > kMaxGrowth * (infos_.size() + 1)) lone_leaves_.clear();
  }

  const Model& model_;
  const bool has_background_;
  int32_t root_ = 0;
  size_t k_ = 0;
  double offset_ = 0, leaf_limit_ = 0;
  std::vector<Edge> lone_leaves_;
  std::vector<BranchInfo> infos_;
  std::vector<int32_t> starts_;
};

ChildKind kind_of(const std::vector<Split>& splits, int32_t node) {
  if (node < 0) return kLeaf;
  return (splits[node].child[0] & splits[node].child[1]) < 0 ? kStump : kDeep;
}

template <typename T>
Span<T> copy_into(std::vector<std::vector<T>>& store, Span<T> items) {
  const size_t next_size = size_t{1024} << std::min<size_t>(2 * store.size(), 10);
  if (store.empty() || store.back().capacity() - store.back().size() < items.size)
    reserve_large(store.emplace_back(), std::max(items.size, next_size));
  std::vector<T>& last = store.back();
  return {&*last.insert(last.end(), items.data, items.data + items.size), items.size};
}

bool second_output_mirrors_first(const Model& model) {
  if (model.traits.link != Link::probabilities || model.base_value.size() != 2) return false;
  if (model.traits.leaf_width != 2) return false;
  const auto total = [&](int32_t leaf) { return model.leaf(leaf)[0] + model.leaf(leaf)[1]; };
  int32_t first = 0;
  for (const Tree& tree : model.trees) {
    const double rounding = 4 * std::numeric_limits<double>::epsilon() * std::abs(total(first));
    for (int32_t leaf = first; leaf <= first + tree.n_branches; ++leaf)
      if (std::abs(total(leaf) - total(first)) > rounding) return false;
    first += tree.n_branches + 1;
  }
  return true;
}

class PieceWriter {
 public:
  PieceWriter(const Game& game, const ScalarTree& tree, PieceStore& store)
      : game_(game), tree_(tree), store_(store), last_edge_(game.player_of_slot.size(), -1) {}

  Piece write(int32_t start, int32_t output) {
    begin(start, output);
    lay_out_splits();
    return finish();
  }

  Piece write_lone_leaf(ScalarTree::Edge edge, int32_t output) {
    begin(edge.branch, output);
    lay_out_path(edge);
    return finish();
  }

 private:
  struct Pending {
    int32_t node, edge, n_players;  ///< `edge` leads to `node`, and `n_players` lie above it.
  };

  void begin(int32_t start, int32_t output) {
    ancestors_.resize(tree_[start].depth + 1);
    for (int32_t node = start; node >= 0; node = tree_[node].parent)
      ancestors_[tree_[node].depth] = node;
    splits_.clear();
    conditions_.clear();
    steps_.clear();
    piece_ = {};
    piece_.leaf_limit = tree_.leaf_limit();
    piece_.output = output;
  }

  Piece finish() {
    order_steps();
    piece_.splits = copy_into<Split>(store_.splits, splits_);
    piece_.conditions = copy_into(store_.conditions, conditions_.all());
    piece_.steps = copy_into<uint32_t>(store_.steps, steps_);
    return piece_;
  }

  // One leaf depends only on the product of each player's shares, which is given to that player's
  // last split. With z = 1 and the leaf on side 0, no tiny chance is found as a difference.
  void lay_out_path(ScalarTree::Edge leaf) {
    const Model& model = game_.model();
    const auto length = static_cast<int32_t>(ancestors_.size());
    for (int32_t i = 0; i < length; ++i) {
      const Branch& branch = model.branches[ancestors_[i]];
      const Condition& condition = model.conditions[ancestors_[i]];
      const bool is_last = i + 1 == length;
      const int side = is_last ? leaf.side : branch.child[1] == ancestors_[i + 1];
      Split& split = splits_.emplace_back();
      split.share = cover_share(branch, side);
      split.z = 1;
      split.value[0] = is_last ? tree_.lone_value(leaf) : 0;
      split.child[0] = is_last ? -1 : i + 1;
      split.child[1] = -1;
      split.slot = game_.slot_of(condition);
      split.literal = 2 * conditions_.index_of(condition) + side;
      split.previous_edge = std::exchange(last_edge_[split.slot], 2 * i);
      split.frame = 2 * i;
      if (split.previous_edge >= 0)
        split.share *= std::exchange(splits_[split.previous_edge / 2].share, 1);
      piece_.max_players += split.previous_edge < 0;
    }
    piece_.n_frames = 2 * length - 1;
    for (const Split& split : splits_) last_edge_[split.slot] = -1;
  }

  void lay_out_splits() {
    pending_.push_back({ancestors_[0], -1, 0});
    int32_t last = -1;  // The edge that `last_edge_` is up to date with.
    entered_by_.clear();
    while (!pending_.empty()) {
      const Pending next = pending_.back();
      pending_.pop_back();
      last = unwind_path(last, next.edge / 2);
      if (next.edge >= 0) {
        last_edge_[splits_[next.edge / 2].slot] = last = next.edge;
        splits_[next.edge / 2].child[next.edge % 2] = static_cast<int32_t>(splits_.size());
      }
      add_split(next);
    }
    unwind_path(last, 0);
  }

  /// Pops edges off the path that ends in `edge`, up to and including an edge of `split`.
  int32_t unwind_path(int32_t edge, int32_t split) {
    for (; edge >= 2 * split; edge = entered_by_[edge / 2])
      last_edge_[splits_[edge / 2].slot] = splits_[edge / 2].previous_edge;
    return edge;
  }

  void add_split(const Pending& at) {
    const Branch& branch = game_.model().branches[at.node];
    const Condition& condition = game_.model().conditions[at.node];
    const int light = tree_.lighter_side(at.node);
    const size_t depth = tree_[at.node].depth;
    const auto index = static_cast<int32_t>(splits_.size());
    Split& split = splits_.emplace_back();
    split.share = cover_share(branch, light);
    split.slot = game_.slot_of(condition);
    split.literal = 2 * conditions_.index_of(condition) + light;
    split.previous_edge = last_edge_[split.slot];
    piece_.splits = splits_;
    split.z = split.previous_edge < 0 ? 1 : piece_.z(split.previous_edge);
    split.frame = static_cast<int32_t>(2 * depth) + (at.edge > 0 && at.edge % 2);
    const int32_t n_players = at.n_players + (split.previous_edge < 0);
    for (const int side : {1, 0}) {
      const int32_t child = branch.child[side ^ light];
      const bool is_above_start = depth + 1 < ancestors_.size();
      split.child[side] = -1;
      if (is_above_start ? child == ancestors_[depth + 1] : tree_.size_within(child) > 0) {
        pending_.push_back({child, 2 * index + side, n_players});
      } else if (!is_above_start) {
        split.value[side] = tree_.leaf_value(child);
      }
    }
    piece_.max_players = std::max(piece_.max_players, n_players);
    piece_.n_frames = std::max(piece_.n_frames, split.frame + 1);
    entered_by_.push_back(at.edge);
  }

  void order_steps() {
    const auto finish_from = [&](int32_t frame) {
      for (; !unfinished_.empty() && splits_[unfinished_.back() >> kStepBits].frame >= frame;
           unfinished_.pop_back())
        steps_.push_back(unfinished_.back());
    };
    for (uint32_t i = 0; i < splits_.size(); ++i) {
      const int light = kind_of(splits_, splits_[i].child[0]);
      const int heavy = kind_of(splits_, splits_[i].child[1]);
      if (i > 0 && light == kLeaf && heavy == kLeaf) continue;
      finish_from(splits_[i].frame & ~1);
      if (const int deep = (light == kDeep) + 2 * (heavy == kDeep))
        steps_.push_back(i << kStepBits | (kDown + deep));
      unfinished_.push_back(i << kStepBits | (3 * light + heavy));
    }
    finish_from(0);
  }

  const Game& game_;
  const ScalarTree& tree_;
  PieceStore& store_;
  Piece piece_{};
  std::vector<Split> splits_;
  ConditionList conditions_;
  std::vector<uint32_t> steps_, unfinished_;
  std::vector<int32_t> ancestors_, entered_by_, last_edge_;
  std::vector<Pending> pending_;
};

}  // namespace

Plan::Plan(const Game& game, const std::vector<double>& leaf_limits, const RunOptions& options)
    : mirrors_second_output(second_output_mirrors_first(game.model())) {
  const Model& model = game.model();
  const int32_t width = mirrors_second_output ? 1 : static_cast<int32_t>(model.traits.leaf_width);
  std::vector<std::vector<Piece>> by_tree(model.trees.size());
  std::mutex mutex;
  const auto new_store = [&]() -> PieceStore& {
    const std::lock_guard lock(mutex);
    return stores_.emplace_back();
  };
  run_tasks(by_tree.size(), 100.0 * model.branches.size() * width, options, [&](Worker& worker) {
    ScalarTree scalar(game);
    PieceWriter writer(game, scalar, new_store());
    while (const auto task = worker.next_task()) {
      const Tree& tree = model.trees[*task];
      if (tree.n_branches == 0) continue;
      scalar.read_shape(tree);
      for (int32_t k = 0; k < width; ++k) {
        for (const int32_t start : scalar.read_output(k, leaf_limits[tree.output + k]))
          by_tree[*task].push_back(writer.write(start, tree.output + k));
        for (const ScalarTree::Edge edge : scalar.lone_leaves())
          by_tree[*task].push_back(writer.write_lone_leaf(edge, tree.output + k));
        worker.spend(100.0 * tree.n_branches);
      }
    }
  });
  for (const std::vector<Piece>& own : by_tree) pieces.insert(pieces.end(), own.begin(), own.end());
  for (const Piece& piece : pieces) {
    max_players = std::max<size_t>(max_players, piece.max_players);
    max_splits = std::max(max_splits, piece.splits.size);
    max_levels = std::max(max_levels, piece.n_levels());
    n_splits += piece.splits.size;
    mean_players += 1.0 * piece.max_players * piece.splits.size;
  }
  mean_players /= std::max<size_t>(n_splits, 1);
  // Neighbouring pieces then add to the same sums.
  std::stable_sort(pieces.begin(), pieces.end(),
                   [](const Piece& a, const Piece& b) { return a.output < b.output; });
}

}  // namespace vecshap
