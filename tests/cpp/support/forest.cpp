#include "forest.hpp"

#include <cmath>
#include <random>

using std::int32_t, std::size_t;

int32_t Forest::add_leaf(double leaf_cover) {
  for (auto* field : {&left, &right, &column, &category_set}) field->push_back(-1);
  for (auto* field : {&missing_left, &range_is_missing}) field->push_back(0);
  threshold.push_back(0);
  cover.push_back(leaf_cover);
  value.resize(value.size() + traits.leaf_width);
  return static_cast<int32_t>(left.size() - 1 - tree_offsets.back());
}

void Forest::close_tree(int32_t output) {
  tree_round.push_back(static_cast<int32_t>(tree_output.size()));
  tree_output.push_back(output);
  tree_offsets.push_back(left.size());
}

vecshap::TreeArrays Forest::arrays() const {
  return {traits,           base_value,   tree_offsets, tree_output,
          tree_round,       left,         right,        column,
          threshold,        cover,        value,        missing_left,
          range_is_missing, category_set, set_offsets,  set_words};
}

vecshap_trees Forest::for_c() const {
  return {size_t(traits.n_columns),
          base_value.size(),
          tree_output.size(),
          left.size(),
          size_t(traits.leaf_width),
          base_value.data(),
          tree_offsets.data(),
          tree_output.data(),
          tree_round.data(),
          left.data(),
          right.data(),
          column.data(),
          threshold.data(),
          value.data(),
          cover.data(),
          missing_left.data(),
          range_is_missing.data(),
          category_set.data(),
          set_offsets.size() - 1,
          set_words.size(),
          set_offsets.data(),
          set_words.data(),
          traits.float32,
          traits.strict,
          traits.codes_round_toward_zero,
          traits.averaged,
          traits.missing_low,
          traits.missing_high,
          int(traits.link),
          traits.link_scale};
}

namespace {

// The standard's distributions differ among libraries, and its engines do not.
struct Random {
  int below(int n) { return static_cast<int>(engine() % n); }
  double share() { return engine() / 4294967296.0; }
  double on_grid() { return (below(21) - 10) / 10.0; }
  std::mt19937 engine;
};

bool is_categorical(const ForestShape& shape, int column) {
  return column >= shape.n_columns - shape.n_categorical;
}

int32_t grow(Forest& forest, const ForestShape& shape, int depth, Random& random) {
  const size_t at = forest.left.size();
  const int32_t node = forest.add_leaf(random.below(30) ? 1 + random.below(100) : 0);
  if (depth == shape.depth || (depth > 0 && random.share() < shape.stop_chance)) {
    for (int k = 0; k < shape.leaf_width; ++k)
      forest.value[at * shape.leaf_width + k] = 2 * random.share() - 1;
    return node;
  }
  forest.column[at] = random.below(shape.n_columns);
  forest.threshold[at] = random.on_grid();
  forest.missing_left[at] = random.below(2);
  forest.range_is_missing[at] = random.below(4) == 0;
  if (is_categorical(shape, forest.column[at])) {
    forest.category_set[at] = static_cast<int32_t>(forest.set_offsets.size() - 1);
    for (int n = random.below(3); n > 0; --n) forest.set_words.push_back(random.engine());
    forest.set_offsets.push_back(forest.set_words.size());
  }
  const int32_t left = grow(forest, shape, depth + 1, random);
  const int32_t right = grow(forest, shape, depth + 1, random);
  forest.left[at] = left;
  forest.right[at] = right;
  return node;
}

}  // namespace

Forest random_forest(const ForestShape& shape, unsigned seed) {
  Random random{std::mt19937(seed)};
  Forest forest;
  vecshap::EnsembleTraits& traits = forest.traits;
  traits.n_columns = shape.n_columns;
  traits.leaf_width = shape.leaf_width;
  traits.float32 = traits.strict = traits.codes_round_toward_zero = shape.float32;
  traits.link = vecshap::Link::logistic;
  forest.base_value.resize(shape.n_outputs);
  for (double& base : forest.base_value) base = random.share();
  for (int tree = 0; tree < shape.n_trees; ++tree) {
    grow(forest, shape, 0, random);
    forest.close_tree(tree % (shape.n_outputs - shape.leaf_width + 1));
  }
  return forest;
}

Forest chain(int depth, int n_columns, double exit_share) {
  Forest forest;
  forest.traits.n_columns = n_columns;
  int32_t node = forest.add_leaf(1);
  for (int i = 0; i < depth; ++i) {
    const int32_t exit = forest.add_leaf(exit_share), next = forest.add_leaf(1 - exit_share);
    forest.column[node] = i % n_columns;
    forest.threshold[node] = 0.5;
    forest.left[node] = exit;
    forest.right[node] = next;
    node = next;
  }
  forest.value[node] = 1;
  forest.close_tree(0);
  return forest;
}

vecshap_rows Rows::for_c() const {
  vecshap_rows rows{};
  rows.doubles = cells.data();
  rows.n_rows = n_rows;
  rows.n_columns = n_columns;
  return rows;
}

Rows random_rows(const ForestShape& shape, size_t n_rows, unsigned seed) {
  constexpr double kEdgeCases[] = {NAN, NAN, 0, -0.0, -0.5, INFINITY, -INFINITY, 1e30};
  Random random{std::mt19937(seed)};
  Rows rows{n_rows, size_t(shape.n_columns), {}};
  for (size_t i = 0; i < n_rows * rows.n_columns; ++i) {
    const double plain =
        is_categorical(shape, i % rows.n_columns) ? random.below(70) : random.on_grid();
    rows.cells.push_back(random.below(5) ? plain : kEdgeCases[random.below(8)]);
  }
  return rows;
}

SparseRows::SparseRows(const Rows& rows, double absent) {
  for (size_t row = 0; row < rows.n_rows; ++row) {
    for (size_t column = 0; column < rows.n_columns; ++column) {
      const double cell = rows[row][column];
      if (std::isnan(absent) ? std::isnan(cell) : cell == absent) continue;
      values.push_back(cell);
      columns.push_back(static_cast<int32_t>(column));
    }
    row_offsets.push_back(values.size());
  }
}
