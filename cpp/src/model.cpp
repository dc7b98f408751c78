#include "model.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "huge_pages.hpp"
#include "message.hpp"
#include "order_key.hpp"
#include "vecshap/errors.hpp"

namespace vecshap {
namespace {

using std::int32_t, std::int64_t, std::size_t;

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

void require_offsets(const char* name, Span<int64_t> offsets, size_t end, int64_t least_step) {
  require(!offsets.empty() && offsets[0] == 0 && offsets[offsets.size - 1] == int64_t(end), name,
          " must run from 0 to ", end);
  for (size_t i = 1; i < offsets.size; ++i)
    require(offsets[i] >= offsets[i - 1] + least_step && offsets[i] <= int64_t(end), name,
            " goes from ", offsets[i - 1], " to ", offsets[i], " at entry ", i);
}

void check_traits(const EnsembleTraits& traits, Span<double> base_value) {
  require(traits.n_columns >= 0 && traits.n_columns <= kMaxColumns, "n_columns is ",
          traits.n_columns, ", but must be from 0 to ", kMaxColumns);
  require(!base_value.empty(), "base_value is empty: it needs one entry per output");
  for (size_t i = 0; i < base_value.size; ++i)
    require(std::abs(base_value[i]) <= kMaxMagnitude, "base_value ", i, " is ", base_value[i]);
  require(traits.leaf_width >= 1 && traits.leaf_width <= int64_t(base_value.size), "leaves hold ",
          traits.leaf_width, " values, but base_value has ", base_value.size);
  require(traits.missing_low <= traits.missing_high, "the missing range runs from ",
          traits.missing_low, " to ", traits.missing_high);
  require(traits.link <= Link::expm1, "link ", int(traits.link), " is unknown");
  require(std::isfinite(traits.link_scale), "link_scale is ", traits.link_scale);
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

/// Copies trees into a model, checking each node as it is reached.
class TreeReader {
 public:
  TreeReader(const TreeArrays& arrays, Model& model) : arrays_(arrays), model_(model) {}

  void read(size_t tree) {
    tree_ = tree;
    first_ = arrays_.tree_offsets[tree];
    n_nodes_ = static_cast<int32_t>(arrays_.tree_offsets[tree + 1] - first_);
    const int32_t output = entry_or(arrays_.tree_output, tree, 0);
    const int32_t round = entry_or(arrays_.tree_round, tree, -1);
    require(output >= 0 && output + model_.traits.leaf_width <= int64_t(model_.base_value.size()),
            "tree ", tree, " adds to output ", output, ", but the model has ",
            model_.base_value.size());
    require(round >= 0 || arrays_.tree_round.empty(), "tree ", tree, " is in round ", round);

    const size_t first_branch = model_.branches.size();
    reached_.assign(n_nodes_, false);
    reached_[0] = true;
    int32_t root = 0;
    waiting_.push_back({0, &root});
    while (!waiting_.empty()) {
      auto [node, link] = waiting_.back();
      waiting_.pop_back();
      for (; arrays_.left[first_ + node] != -1; node = arrays_.left[first_ + node]) {
        *link = static_cast<int32_t>(model_.branches.size());
        Branch& branch = add_branch(node);
        waiting_.push_back({arrays_.right[first_ + node], &branch.child[1]});
        link = &branch.child[0];
      }
      *link = ~add_leaf(node);
    }
    const auto n_branches = static_cast<int32_t>(model_.branches.size() - first_branch);
    model_.trees.push_back({root, n_branches, output, round});
    model_.output_bound += std::exchange(largest_leaf_, 0);
  }

 private:
  struct Waiting {
    int32_t node;
    int32_t* link;  // Stays valid: the branches are reserved and never reallocate.
  };

  template <typename... Parts>
  [[noreturn]] void fail(int32_t node, Parts... parts) const {
    throw InvalidModel(message("tree ", tree_, ", node ", node, ": ", parts...));
  }

  int32_t add_leaf(int32_t node) {
    const int64_t width = model_.traits.leaf_width;
    for (int64_t k = 0; k < width; ++k) {
      const double value = arrays_.value[(first_ + node) * width + k];
      if (!(std::abs(value) <= kMaxMagnitude)) fail(node, "the leaf's value is ", value);
      model_.leaf_values.push_back(value);
      largest_leaf_ = std::max(largest_leaf_, std::abs(value));
    }
    return n_leaves_++;
  }

  double reach_child(int32_t node, int32_t child) {
    if (child < 0 || child >= n_nodes_)
      fail(node, "child ", child, ", but the tree has ", n_nodes_, " nodes");
    if (reached_[child]) fail(node, "child ", child, " is reached twice: a cycle or a shared node");
    reached_[child] = true;
    const double cover = entry_or(arrays_.cover, first_ + child, 1.0);
    if (!(cover >= 0 && cover <= kMaxMagnitude)) fail(child, "its cover is ", cover);
    return cover;
  }

  Branch& add_branch(int32_t node) {
    const double left = reach_child(node, arrays_.left[first_ + node]);
    const double right = reach_child(node, arrays_.right[first_ + node]);
    model_.conditions.push_back(condition_of(node));
    return model_.branches.emplace_back(Branch{{}, {left, right}});
  }

  Condition condition_of(int32_t node) {
    const size_t at = first_ + node;
    const EnsembleTraits& traits = model_.traits;
    const int32_t column = arrays_.column[at], set = entry_or(arrays_.category_set, at, -1);
    if (column < 0 || column >= traits.n_columns)
      fail(node, "column ", column, ", but the model has ", traits.n_columns);
    const bool categorical = set != -1;
    const bool missing_right = !entry_or<std::uint8_t>(arrays_.missing_left, at, 0);
    const bool in_range = entry_or<std::uint8_t>(arrays_.range_is_missing, at, 0);
    const int32_t channel = channel_of({column, in_range}, categorical);
    if (categorical) {
      const int64_t n_sets = std::max<int64_t>(arrays_.set_offsets.size, 1) - 1;
      if (set < 0 || set >= n_sets) fail(node, "category set ", set, ", but there are ", n_sets);
      return {set, channel, missing_right, true};
    }
    const double threshold = arrays_.threshold[at];
    if (std::isnan(threshold)) fail(node, "its threshold is NaN");
    const int64_t last = traits.float32 ? last_key_left_of<float>(threshold, traits.strict)
                                        : last_key_left_of<double>(threshold, traits.strict);
    return {last - missing_right, channel, missing_right, false};
  }

  int32_t channel_of(Channel channel, bool categorical) {
    std::vector<int32_t>& by_column = channel_by_column_[categorical][channel.range_is_missing];
    if (by_column.empty()) by_column.assign(model_.traits.n_columns, -1);
    int32_t& index = by_column[channel.column];
    if (index < 0) {
      auto& channels = categorical ? model_.categorical_channels : model_.numeric_channels;
      index = static_cast<int32_t>(channels.size());
      channels.push_back(channel);
    }
    return index;
  }

  const TreeArrays& arrays_;
  Model& model_;
  size_t tree_ = 0, first_ = 0;
  int32_t n_nodes_ = 0, n_leaves_ = 0;
  double largest_leaf_ = 0;
  std::vector<char> reached_;
  std::vector<Waiting> waiting_;
  std::vector<int32_t> channel_by_column_[2][2];
};

template <typename T>
std::vector<T> copy_of(Span<T> array) {
  return {array.data, array.data + array.size};
}

double threshold_of(const Condition& condition, const EnsembleTraits& traits) {
  if (condition.categorical) return 0;
  const int64_t key = condition.limit + condition.missing_right + traits.strict;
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
  // A branch is added only after claiming two nodes that nothing else has reached.
  const size_t n_trees = arrays.tree_offsets.size - 1, most_branches = arrays.left.size / 2;
  reserve_large(model.branches, most_branches);
  reserve_large(model.conditions, most_branches);
  reserve_large(model.leaf_values, (most_branches + n_trees) * arrays.traits.leaf_width);
  TreeReader reader(arrays, model);
  for (size_t tree = 0; tree < n_trees; ++tree) reader.read(tree);
  return model;
}

FlatModel::FlatModel(const Model& model) {
  for (const Tree& tree : model.trees) append(model, tree);
  if (!model.has_covers) cover_.clear();
  arrays = {model.traits,   model.base_value, tree_offsets_,     tree_output_,  tree_round_,
            left_,          right_,           column_,           threshold_,    cover_,
            value_,         missing_left_,    range_is_missing_, category_set_, model.set_offsets,
            model.set_words};
}

void FlatModel::append(const Model& model, const Tree& tree) {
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
    for (int64_t k = 0; k < model.traits.leaf_width; ++k)
      value_.push_back(is_leaf ? model.leaf(~node)[k] : 0);
  };
  add_node(tree.root, 0);  // Nothing reads a root's cover.
  for (int32_t i = 0; i < tree.n_branches; ++i) {
    const Branch& branch = model.branches[tree.root + i];
    for (int side : {0, 1}) add_node(branch.child[side], branch.cover[side]);
  }
  tree_offsets_.push_back(left_.size());
  tree_output_.push_back(tree.output);
  if (tree.round >= 0) tree_round_.push_back(tree.round);
}

}  // namespace vecshap
