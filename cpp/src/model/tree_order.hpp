// Reads one tree where it lies, and puts its nodes in the model's order.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <utility>
#include <vector>

#include "runtime/message.hpp"
#include "vecshap/ensemble.hpp"
#include "vecshap/errors.hpp"

namespace vecshap {

/// The address may lie past the end of an array.
template <int Locality = 3>
void prefetch(const void* start, std::size_t bytes_ahead) {
  __builtin_prefetch(reinterpret_cast<void*>(reinterpret_cast<std::uintptr_t>(start) + bytes_ahead),
                     0, Locality);
}

/// One tree's entries of a `NodeArray`. An absent array reads as one value throughout.
template <typename T>
class TreeField {
 public:
  TreeField(const NodeArray<T>& array, std::size_t tree, std::size_t first_node, const T& if_absent)
      : start_(array.tree_starts ? array.tree_starts[tree]
                                 : reinterpret_cast<const char*>(
                                       array.empty() ? &if_absent : array.data + first_node)),
        stride_(array.empty() ? 0 : array.stride) {}

  T operator[](std::size_t node) const {
    T entry;
    std::memcpy(&entry, start_ + node * stride_, sizeof entry);
    return entry;
  }
  /// Asks for two nodes well ahead of their use, even records as wide as scikit-learn's.
  void prefetch_pair(std::size_t pair) const {
    for (std::size_t line = 0; line < 3; ++line)
      prefetch<1>(start_, 2 * pair * stride_ + 64 * line);
  }
  void prefetch_node(std::size_t node) const { prefetch(start_, node * stride_); }

 private:
  const char* start_;
  std::size_t stride_;
};

template <typename... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail_at(std::size_t tree, std::int32_t node,
                                                    Parts... parts) {
  throw InvalidModel(message("tree ", tree, ", node ", node, ": ", parts...));
}

/// The nodes that a tree's root reaches, in pre-order. Its memory serves one tree after another.
class TreeOrder {
 public:
  using Children = TreeField<std::int32_t>;

  /// `first_branch` is the number of branches in the trees before this one.
  void find(Children left, Children right, std::int32_t n_nodes, std::size_t tree,
            std::int32_t first_branch) {
    if (numbers_.size() < std::size_t(n_nodes) + 2)
      for (auto* list : {&splits_, &leaves_, &numbers_, &waiting_}) list->resize(n_nodes + 2);
    first_branch_ = first_branch;
    first_leaf_ = first_branch + static_cast<std::int32_t>(tree);
    if (!scan(left, right, n_nodes)) walk(left, right, n_nodes, tree);
  }

  Span<std::int32_t> splits() const { return {splits_.data(), n_splits_}; }
  Span<std::int32_t> leaves() const { return {leaves_.data(), n_splits_ + 1}; }
  /// For each node that is reached, its branch or ~leaf in the model.
  const std::int32_t* numbers() const { return numbers_.data(); }

 private:
  /// Succeeds if the tree lies in pre-order, as scikit-learn's huge ones do. It never branches on
  /// a node's kind, which the CPU would guess wrong half the time.
  [[gnu::noinline]] bool scan(Children left, Children right, std::int32_t n_nodes) {
    std::int32_t *splits = splits_.data(), *leaves = leaves_.data(), *numbers = numbers_.data(),
                 *waiting = waiting_.data();
    const std::int32_t first_branch = first_branch_, first_leaf = first_leaf_;
    std::int64_t n_splits = 0;
    waiting[0] = n_nodes;
    for (std::int64_t node = 0; node < n_nodes; ++node) {
      left.prefetch_node(node + 64);
      const std::int32_t child = left[node], if_split = -std::int32_t(child != -1);
      const std::int64_t n_leaves = node - n_splits, depth = n_splits - n_leaves;
      if (depth < 0 || ((child & if_split) | (waiting[depth] & ~if_split)) != node + 1)
        return false;
      waiting[depth + 1] = right[node];
      splits[n_splits] = leaves[n_leaves] = node;
      numbers[node] =
          ((first_branch + n_splits) & if_split) | (~(first_leaf + n_leaves) & ~if_split);
      n_splits -= if_split;
    }
    n_splits_ = n_splits;
    return 2 * n_splits + 1 == n_nodes;
  }

  void walk(Children left, Children right, std::int32_t n_nodes, std::size_t tree) {
    constexpr std::int32_t kUnclaimed = INT32_MAX;
    std::fill_n(numbers_.begin() + 1, n_nodes - 1, kUnclaimed);
    const auto claim = [&](std::int32_t node, std::int32_t child) {
      if (child < 0 || child >= n_nodes)
        fail_at(tree, node, "child ", child, ", but the tree has ", n_nodes, " nodes");
      if (child == 0 || std::exchange(numbers_[child], 0) != kUnclaimed)
        fail_at(tree, node, "child ", child, " is reached twice: a cycle or a shared node");
      return child;
    };
    std::int32_t n_splits = 0, n_leaves = 0;
    waiting_[0] = 0;
    for (std::size_t n_waiting = 1; n_waiting > 0;) {
      std::int32_t node = waiting_[--n_waiting];
      for (; left[node] != -1; node = claim(node, left[node])) {
        numbers_[node] = first_branch_ + n_splits;
        splits_[n_splits++] = node;
        waiting_[n_waiting++] = claim(node, right[node]);
      }
      numbers_[node] = ~(first_leaf_ + n_leaves);
      leaves_[n_leaves++] = node;
    }
    n_splits_ = n_splits;
  }

  std::vector<std::int32_t> splits_, leaves_, numbers_, waiting_;
  std::size_t n_splits_ = 0;
  std::int32_t first_branch_ = 0, first_leaf_ = 0;
};

}  // namespace vecshap
