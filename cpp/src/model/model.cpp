#include "model/model.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>
#include <utility>

#include "model/order_key.hpp"
#include "runtime/huge_pages.hpp"
#include "runtime/message.hpp"
#include "vecshap/errors.hpp"

namespace vecshap {
namespace {

// Two covers are added, and leaves are subtracted and summed: none of that may overflow.
constexpr double kMaxMagnitude = 1e290;

template <typename... Parts>
void require(bool holds, const Parts&... parts) {
  if (!holds) throw InvalidModel(message(parts...));
}

template <typename T>
void require_size(const char* name, Span<T> array, size_t size, bool optional = false) {
  require(array.size == size || (optional && array.empty()), name, " has ", array.size,
          " entries, but should have ", size);
}

void require_offsets(const char* name, Span<int64_t> offsets, size_t end, int64_t min_step) {
  require(!offsets.empty() && offsets[0] == 0 && offsets[offsets.size - 1] == int64_t(end), name,
          " must run from 0 to ", end);
  for (size_t i = 1; i < offsets.size; ++i)
    require(offsets[i] >= offsets[i - 1] + min_step && offsets[i] <= int64_t(end), name,
            " goes from ", offsets[i - 1], " to ", offsets[i], " at entry ", i,
            ", but must rise by at least ", min_step, " and end at ", end);
}

void check_traits(const EnsembleTraits& traits, Span<double> base_value) {
  require(traits.n_columns >= 0 && traits.n_columns <= kMaxColumns, "n_columns is ",
          traits.n_columns, ", but must be from 0 to ", kMaxColumns);
  require(!base_value.empty(), "base_value is empty: it needs one entry per output");
  require(base_value.size <= kMaxOutputs, "the model has ", base_value.size,
          " outputs, and the limit is ", kMaxOutputs);
  for (size_t i = 0; i < base_value.size; ++i)
    require(std::abs(base_value[i]) <= kMaxMagnitude, "base_value ", i, " is ", base_value[i],
            ", and the limit on its magnitude is ", kMaxMagnitude);
  require(traits.leaf_width >= 1 && traits.leaf_width <= int64_t(base_value.size), "leaves hold ",
          traits.leaf_width, " values, but base_value has ", base_value.size);
  require(traits.missing_low <= traits.missing_high, "the missing range runs from ",
          traits.missing_low, " to ", traits.missing_high, ", but must not run backwards");
  require(int(traits.link) < kLinkCount, "link ", int(traits.link), " is unknown: the last is ",
          kLinkCount - 1);
  require(std::isfinite(traits.link_scale), "link_scale is ", traits.link_scale,
          ", but must be finite");
}

void check_shapes(const TreeArrays& arrays) {
  const size_t n_nodes = arrays.left.size;
  require(n_nodes < kMaxNodes, "the model has ", n_nodes, " nodes, and the limit is ", kMaxNodes);
  require_offsets("tree_offsets", arrays.tree_offsets, n_nodes, 1);
  require_size("tree_output", arrays.tree_output, arrays.tree_offsets.size - 1, true);
  require_size("tree_round", arrays.tree_round, arrays.tree_offsets.size - 1, true);
  require_size("right", arrays.right, n_nodes);
  require_size("column", arrays.column, n_nodes);
  require_size("threshold", arrays.threshold, n_nodes);
  require_size("cover", arrays.cover, n_nodes, true);
  require_size("value", arrays.value, n_nodes * arrays.traits.leaf_width);
  require_size("missing_left", arrays.missing_left, n_nodes, true);
  require_size("range_is_missing", arrays.range_is_missing, n_nodes, true);
  require_size("category_set", arrays.category_set, n_nodes, true);
  if (!arrays.set_offsets.empty())
    require_offsets("set_offsets", arrays.set_offsets, arrays.set_words.size, 0);
  // Larger sets would hold the codes that stand for "missing" and "in no set".
  require(arrays.set_words.size < 1 << 26, "the category sets take ", arrays.set_words.size,
          " words, and the limit is ", 1 << 26);
}

template <typename T>
T entry_or(Span<T> array, size_t i, T otherwise) {
  return array.empty() ? otherwise : array[i];
}

/// Numbers the channels in the order in which splits first read them.
class ChannelIndex {
 public:
  explicit ChannelIndex(Model& model) : model_(model) {}

  int32_t operator()(Channel channel, bool categorical) {
    std::vector<int32_t>& by_column = by_column_[categorical][channel.range_is_missing];
    if (by_column.empty()) by_column.resize(model_.traits.n_columns, -1);
    if (by_column[channel.column] >= 0) return by_column[channel.column];
    auto& channels = categorical ? model_.categorical_channels : model_.numeric_channels;
    channels.push_back(channel);
    return by_column[channel.column] = static_cast<int32_t>(channels.size() - 1);
  }

 private:
  Model& model_;
  std::vector<int32_t> by_column_[2][2];
};

/// One tree's entries of a `NodeArray`. An absent array reads as one value throughout.
template <typename T>
class TreeField {
 public:
  TreeField(const NodeArray<T>& array, size_t tree, size_t first_node, const T& if_absent)
      : start_(array.tree_starts ? array.tree_starts[tree]
                                 : reinterpret_cast<const char*>(
                                       array.empty() ? &if_absent : array.data + first_node)),
        stride_(array.empty() ? 0 : array.stride) {}

  T operator[](size_t node) const {
    T entry;
    std::memcpy(&entry, start_ + node * stride_, sizeof entry);
    return entry;
  }

 private:
  const char* start_;
  size_t stride_;
};

/// Copies one tree into a model in pre-order, checking each node that the root reaches.
class TreeReader {
 public:
  TreeReader(const TreeArrays& arrays, size_t tree, Model& model, ChannelIndex& channels)
      : model_(model),
        channels_(channels),
        tree_(tree),
        first_(arrays.tree_offsets[tree]),
        n_nodes_(static_cast<int32_t>(arrays.tree_offsets[tree + 1] - first_)),
        n_sets_(std::max<int64_t>(arrays.set_offsets.size, 1) - 1),
        left_(arrays.left, tree, first_, kNone),
        right_(arrays.right, tree, first_, kNone),
        column_(arrays.column, tree, first_, kNone),
        set_(arrays.category_set, tree, first_, kNone),
        threshold_(arrays.threshold, tree, first_, kOne),
        cover_(arrays.cover, tree, first_, kOne),
        missing_left_(arrays.missing_left, tree, first_, kNo),
        range_is_missing_(arrays.range_is_missing, tree, first_, kNo),
        values_(arrays.value.tree_starts
                    ? reinterpret_cast<const double*>(arrays.value.tree_starts[tree])
                    : arrays.value.data + first_ * model.traits.leaf_width),
        leaf_scale_(arrays.leaf_scale) {}

  /// Returns the root.
  int32_t read() {
    int32_t root;
    // `model_.branches` has room reserved for every split, so pointers into it stay valid.
    std::vector<std::pair<int32_t, int32_t*>> stack{{0, &root}};
    while (!stack.empty()) {
      auto [node, link] = stack.back();
      for (stack.pop_back(); left_[node] != -1;) {
        const int32_t right = checked_child(node, right_[node]),
                      left = checked_child(node, left_[node]);
        *link = static_cast<int32_t>(model_.branches.size());
        read_condition(node, model_.conditions.emplace_back());
        model_.branches.push_back({{}, {read_cover(left), read_cover(right)}});
        link = model_.branches.back().child;
        stack.emplace_back(right, link + 1);
        node = left;
      }
      *link = ~add_leaf(node);
    }
    model_.output_bound += largest_leaf_;
    return root;
  }

 private:
  static constexpr int32_t kNone = -1;
  static constexpr double kOne = 1;
  static constexpr uint8_t kNo = 0;

  template <typename... Parts>
  [[noreturn, gnu::cold, gnu::noinline]] void fail_at(int32_t node, Parts... parts) const {
    throw InvalidModel(message("tree ", tree_, ", node ", node, ": ", parts...));
  }

  int32_t checked_child(int32_t node, int32_t child) {
    if (child < 0 || child >= n_nodes_)
      fail_at(node, "child ", child, ", but the tree has ", n_nodes_, " nodes");
    if (child == 0 || std::exchange(is_reached_[child], true))
      fail_at(node, "child ", child, " is reached twice: a cycle or a shared node");
    return child;
  }

  int32_t add_leaf(int32_t node) {
    const size_t width = model_.traits.leaf_width;
    for (size_t k = 0; k < width; ++k) {
      const double value = model_.leaf_values.emplace_back(values_[node * width + k] * leaf_scale_);
      if (!(std::abs(value) <= kMaxMagnitude))
        fail_at(node, "the leaf's value is ", value, ", and the limit on its magnitude is ",
                kMaxMagnitude);
      largest_leaf_ = std::max(largest_leaf_, std::abs(value));
    }
    return n_leaves_++;
  }

  double read_cover(int32_t node) const {
    const double cover = cover_[node];
    if (!(cover >= 0 && cover <= kMaxMagnitude))
      fail_at(node, "its cover is ", cover, ", but must be from 0 to ", kMaxMagnitude);
    return cover;
  }

  void read_condition(int32_t node, Condition& condition) {
    const EnsembleTraits& traits = model_.traits;
    const int32_t column = column_[node], set = set_[node];
    if (column < 0 || column >= traits.n_columns)
      fail_at(node, "column ", column, ", but the model has ", traits.n_columns);
    const bool categorical = set != -1, missing_right = !missing_left_[node];
    int64_t limit = set;
    if (categorical) {
      if (set < 0 || set >= n_sets_)
        fail_at(node, "category set ", set, ", but there are ", n_sets_);
    } else {
      const double threshold = threshold_[node];
      if (std::isnan(threshold)) fail_at(node, "its threshold is NaN");
      limit = (traits.float32 ? last_key_left_of<float>(threshold, traits.strict)
                              : last_key_left_of<double>(threshold, traits.strict)) -
              missing_right;
    }
    condition = {limit, channels_({column, range_is_missing_[node] != 0}, categorical),
                 missing_right, categorical};
  }

  Model& model_;
  ChannelIndex& channels_;
  const size_t tree_, first_;
  const int32_t n_nodes_;
  const int64_t n_sets_;
  const TreeField<int32_t> left_, right_, column_, set_;
  const TreeField<double> threshold_, cover_;
  const TreeField<uint8_t> missing_left_, range_is_missing_;
  const double* const values_;
  const double leaf_scale_;
  std::vector<char> is_reached_ = std::vector<char>(n_nodes_);
  int32_t n_leaves_ = static_cast<int32_t>(model_.branches.size() + tree_);  ///< In all trees.
  double largest_leaf_ = 0;
};

void add_tree(const TreeArrays& arrays, size_t tree, Model& model, ChannelIndex& channels) {
  const int32_t output = entry_or(arrays.tree_output, tree, 0);
  const int32_t round = entry_or(arrays.tree_round, tree, -1);
  require(output >= 0 && output + model.traits.leaf_width <= int64_t(model.base_value.size()),
          "tree ", tree, " adds to output ", output, ", but the model has ",
          model.base_value.size());
  require(round >= 0 || arrays.tree_round.empty(), "tree ", tree, " is in round ", round,
          ", but rounds count from 0");
  const size_t n_before = model.branches.size();
  const int32_t root = TreeReader(arrays, tree, model, channels).read();
  model.trees.push_back(
      {root, static_cast<int32_t>(model.branches.size() - n_before), output, round});
}

template <typename T>
std::vector<T> copy_of(Span<T> array) {
  return {array.data, array.data + array.size};
}

double threshold_of(const Condition& condition, const EnsembleTraits& traits) {
  if (condition.categorical) return 0;
  const int64_t key = threshold_key(condition, traits.strict);
  return traits.float32 ? from_order_key<float>(key) : from_order_key<double>(key);
}

}  // namespace

Model validated_model(const TreeArrays& arrays) {
  check_traits(arrays.traits, arrays.base_value);
  check_shapes(arrays);
  Model model;
  model.traits = arrays.traits;
  model.has_covers = arrays.cover.size == arrays.left.size;
  model.base_value = copy_of(arrays.base_value);
  for (const double base : model.base_value)
    model.output_bound = std::max(model.output_bound, std::abs(base));
  model.set_offsets = copy_of(arrays.set_offsets);
  model.set_words = copy_of(arrays.set_words);
  const size_t n_trees = arrays.tree_offsets.size - 1, max_branches = arrays.left.size / 2;
  reserve_large(model.branches, max_branches);
  reserve_large(model.conditions, max_branches);
  reserve_large(model.leaf_values, (max_branches + n_trees) * arrays.traits.leaf_width);
  ChannelIndex channels(model);
  for (size_t tree = 0; tree < n_trees; ++tree) add_tree(arrays, tree, model, channels);
  return model;
}

FlatModel::FlatModel(const Model& model, Span<int32_t> outputs) {
  EnsembleTraits traits = model.traits;
  if (traits.leaf_width > 1 && !outputs.empty()) traits.leaf_width = outputs.size;
  std::vector<int32_t> entries(traits.leaf_width), place_of(model.base_value.size(), -1);
  std::iota(entries.begin(), entries.end(), 0);
  if (outputs.empty()) base_value_ = model.base_value;
  for (size_t place = 0; place < outputs.size; ++place) {
    place_of[outputs[place]] = static_cast<int32_t>(place);
    base_value_.push_back(model.base_value[outputs[place]]);
  }
  for (const Tree& tree : model.trees) {
    if (outputs.empty()) {
      append(model, tree, tree.output, entries);
    } else if (model.traits.leaf_width == 1) {
      if (place_of[tree.output] >= 0) append(model, tree, place_of[tree.output], entries);
    } else {
      // A leaf's outputs need not stay consecutive, so each new leaf spans them all.
      for (size_t place = 0; place < outputs.size; ++place)
        entries[place] = outputs[place] - tree.output;
      append(model, tree, 0, entries);
    }
  }
  if (!model.has_covers) cover_.clear();
  arrays = {traits,         base_value_,   tree_offsets_,     tree_output_,  tree_round_,
            left_,          right_,        column_,           threshold_,    cover_,
            value_,         missing_left_, range_is_missing_, category_set_, model.set_offsets,
            model.set_words};
}

void FlatModel::append(const Model& model, const Tree& tree, int32_t output,
                       const std::vector<int32_t>& entries) {
  // Branch i of the tree gets its children at nodes 2 i + 1 and 2 i + 2.
  const auto add_node = [&](int32_t node, double cover) {
    const bool is_leaf = node < 0;
    const Condition condition = is_leaf ? Condition{} : model.conditions[node];
    const Channel channel = is_leaf ? Channel{} : model.channel(condition);
    left_.push_back(is_leaf ? -1 : 2 * (node - tree.root) + 1);
    right_.push_back(is_leaf ? -1 : left_.back() + 1);
    column_.push_back(channel.column);
    threshold_.push_back(threshold_of(condition, model.traits));
    cover_.push_back(cover);
    missing_left_.push_back(!condition.missing_right);
    range_is_missing_.push_back(channel.range_is_missing);
    category_set_.push_back(condition.categorical ? static_cast<int32_t>(condition.limit) : -1);
    for (const int32_t k : entries)
      value_.push_back(is_leaf && k >= 0 && k < model.traits.leaf_width ? model.leaf(~node)[k] : 0);
  };
  add_node(tree.root, 0);  // Nothing reads a root's cover.
  for (int32_t i = 0; i < tree.n_branches; ++i) {
    const Branch& branch = model.branches[tree.root + i];
    for (int side : {0, 1}) add_node(branch.child[side], branch.cover[side]);
  }
  tree_offsets_.push_back(left_.size());
  tree_output_.push_back(output);
  if (tree.round >= 0) tree_round_.push_back(tree.round);
}

}  // namespace vecshap
