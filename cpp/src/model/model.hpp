// The validated form of an ensemble: its reachable splits in pre-order, and its leaves.
#pragma once

#include <vector>

#include "model/nodes.hpp"
#include "vecshap/ensemble.hpp"

namespace vecshap {

constexpr int64_t kMaxColumns = 1 << 24;
constexpr int64_t kMaxNodes = 1 << 28;
constexpr size_t kMaxOutputs = 1 << 20;

/// A column as some splits read it. Splits on one column can differ in what counts as missing.
struct Channel {
  int32_t column;
  bool range_is_missing;
};

struct Model {
  EnsembleTraits traits;
  bool has_covers;
  double output_bound = 0;
  std::vector<double> base_value;
  std::vector<Tree> trees;
  std::vector<Branch> branches;
  std::vector<Condition> conditions;  ///< One per branch.
  std::vector<double> leaf_values;    ///< [leaf][leaf_width]
  std::vector<Channel> numeric_channels, categorical_channels;
  std::vector<int64_t> set_offsets;
  std::vector<uint32_t> set_words;

  size_t n_channels() const { return numeric_channels.size() + categorical_channels.size(); }
  const Channel& channel(const Condition& condition) const {
    return (condition.categorical ? categorical_channels : numeric_channels)[condition.channel];
  }
  const double* leaf(int32_t index) const { return &leaf_values[index * traits.leaf_width]; }
};

/// A child's fraction of its parent's cover, or a half if both children have none.
inline double cover_share(const Branch& branch, int side) {
  const double total = branch.cover[0] + branch.cover[1];
  return total > 0 ? branch.cover[side] / total : 0.5;
}

/// The order key of a numeric split's threshold.
inline int64_t threshold_key(const Condition& condition, bool strict) {
  return condition.limit + condition.missing_right + strict;
}

/// The only way to make a model from outside data. Throws `InvalidModel`.
Model validated_model(const TreeArrays& arrays);

/// Throws `InvalidInput` unless there are some, and they are distinct outputs of the model.
void check_outputs(const Model& model, Span<int32_t> outputs);

/// A model as flat arrays again.
struct FlatModel {
  /// Keeps only `outputs`, in that order, unless that is empty.
  explicit FlatModel(const Model& model, Span<int32_t> outputs = {});
  FlatModel(const FlatModel&) = delete;

  TreeArrays arrays;  ///< Views the members below, and the model.

 private:
  /// `entries` says where in the model's leaves each number of the new leaves is. One outside them
  /// is zero.
  void append(const Model& model, const Tree& tree, int32_t output,
              const std::vector<int32_t>& entries);

  std::vector<int64_t> tree_offsets_{0};
  std::vector<int32_t> tree_output_, tree_round_, left_, right_, column_, category_set_;
  std::vector<double> base_value_, threshold_, cover_, value_;
  std::vector<uint8_t> missing_left_, range_is_missing_;
};

}  // namespace vecshap
