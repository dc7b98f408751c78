// Reads one tree in the caller's memory, and lists its nodes in pre-order.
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

 private:
  const char* start_;
  std::size_t stride_;
};

template <typename... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail_at(std::size_t tree, std::int32_t node,
                                                    Parts... parts) {
  throw InvalidModel(message("tree ", tree, ", node ", node, ": ", parts...));
}

/// The nodes that a tree's root reaches, in pre-order. One object is reused for all trees.
class TreeOrder {
 public:
  using Children = TreeField<std::int32_t>;

  /// `first_branch` is the number of branches in the trees before this one.
  void find(Children left, Children right, std::int32_t n_nodes, std::size_t tree,
            std::int32_t first_branch) {
    if (ids_.size() < std::size_t(n_nodes))
      for (auto* list : {&splits_, &leaves_, &ids_, &stack_}) list->resize(n_nodes);
    const std::int32_t first_leaf = first_branch + static_cast<std::int32_t>(tree);
    constexpr std::int32_t kUnreached = INT32_MAX;
    std::fill_n(ids_.begin() + 1, n_nodes - 1, kUnreached);
    const auto mark_reached = [&](std::int32_t node, std::int32_t child) {
      if (child < 0 || child >= n_nodes)
        fail_at(tree, node, "child ", child, ", but the tree has ", n_nodes, " nodes");
      if (child == 0 || std::exchange(ids_[child], 0) != kUnreached)
        fail_at(tree, node, "child ", child, " is reached twice: a cycle or a shared node");
      return child;
    };
    std::int32_t n_splits = 0, n_leaves = 0;
    stack_[0] = 0;
    for (std::size_t stack_size = 1; stack_size > 0;) {
      std::int32_t node = stack_[--stack_size];
      for (; left[node] != -1; node = mark_reached(node, left[node])) {
        ids_[node] = first_branch + n_splits;
        splits_[n_splits++] = node;
        stack_[stack_size++] = mark_reached(node, right[node]);
      }
      ids_[node] = ~(first_leaf + n_leaves);
      leaves_[n_leaves++] = node;
    }
    n_splits_ = n_splits;
  }

  Span<std::int32_t> splits() const { return {splits_.data(), n_splits_}; }
  Span<std::int32_t> leaves() const { return {leaves_.data(), n_splits_ + 1}; }
  /// For each node that is reached, its branch or ~leaf in the model.
  const std::int32_t* ids() const { return ids_.data(); }

 private:
  std::vector<std::int32_t> splits_, leaves_, ids_, stack_;
  std::size_t n_splits_ = 0;
};

}  // namespace vecshap
