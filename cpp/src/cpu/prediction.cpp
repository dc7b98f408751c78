#include "cpu/prediction.hpp"

#include <algorithm>
#include <cmath>

#include "cpu/costs.hpp"
#include "cpu/kernels/interface.hpp"

namespace vecshap {
namespace {

/// Writes [tree][row]: the leaves that the first `n_rows` reach, for up to kMaxDescents pairs.
void find_leaves(const RowBlock& rows, size_t n_rows, Span<Tree> trees, int32_t* out) {
  const Model& model = rows.model();
  kernels().find_leaves({rows.channels(), model.conditions.data(), model.branches.data(),
                         trees.data, trees.size, n_rows},
                        out);
}

/// Enough rows to reuse each tree while it is in the cache, if they fit there themselves.
size_t rows_per_block(const Model& model) {
  const size_t n_tiles = (1 << 18) / (model.n_channels() + 1) / kTileRows;
  return std::clamp<size_t>(n_tiles * kTileRows, kTileRows, kMaxDescents);
}

/// Adds the weight of the rows that reach each leaf.
void weigh_leaves(const Model& model, const MatrixView& rows, const std::vector<double>& weights,
                  std::vector<double>& leaf_weights, const RunOptions& options) {
  // Threads take trees, not rows, so that each leaf's sum has one order.
  const size_t n_tasks = std::min<size_t>(model.trees.size(), 16),
               block_rows = rows_per_block(model);
  const double cycles = cost::kDescent * rows.n_rows * model.trees.size();
  run_tasks(n_tasks, cycles, options, [&](Worker& worker) {
    RowBlock block(model);
    std::vector<int32_t> leaves(block_rows);
    while (const auto task = worker.next_task()) {
      for (size_t first = 0; first < rows.n_rows; first += block_rows) {
        block.load(rows, first, std::min(block_rows, rows.n_rows - first), worker);
        for (size_t tree = *task; tree < model.trees.size(); tree += n_tasks) {
          find_leaves(block, block.n_rows(), {&model.trees[tree], 1}, leaves.data());
          for (size_t row = 0; row < block.n_rows(); ++row)
            leaf_weights[leaves[row]] += weights[first + row];
          worker.spend(cost::kDescent * block_rows);
        }
      }
    }
  });
}

}  // namespace

void add_predictions(const RowBlock& rows, double* out, Worker& worker) {
  const Model& model = rows.model();
  const size_t n_outputs = model.base_value.size(), width = model.traits.leaf_width,
               n_rows = rows.n_rows();
  const std::vector<Tree>& trees = model.trees;
  int32_t leaves[kMaxDescents];
  // A few rows go down several trees at once.
  const size_t step = n_rows < 2 * kTileRows ? kMaxDescents / n_rows : 1;
  for (size_t first = 0; first < trees.size(); first += step) {
    const size_t n_trees = std::min(step, trees.size() - first);
    find_leaves(rows, n_rows, {&trees[first], n_trees}, leaves);
    for (size_t i = 0; i < n_trees; ++i) {
      double* sums = out + trees[first + i].output;
      const int32_t* reached = leaves + i * n_rows;
      if (width == 1) {
        for (size_t row = 0; row < n_rows; ++row)
          sums[row * n_outputs] += model.leaf_values[reached[row]];
        continue;
      }
      for (size_t row = 0; row < n_rows; ++row)
        for (size_t k = 0; k < width; ++k) sums[row * n_outputs + k] += model.leaf(reached[row])[k];
    }
    worker.spend(cost::kDescent * n_trees * n_rows);
  }
  for (size_t row = 0; row < n_rows; ++row)
    for (size_t k = 0; k < n_outputs; ++k) out[row * n_outputs + k] += model.base_value[k];
}

std::vector<double> mean_leaf_magnitudes(const RowBlock& rows, const std::vector<double>& weights,
                                         Worker& worker) {
  const Model& model = rows.model();
  const size_t n_rows = std::min<size_t>(rows.n_rows(), kTileRows);
  std::vector<double> mean(model.base_value.size());
  int32_t leaves[kTileRows];
  for (const Tree& tree : model.trees) {
    find_leaves(rows, n_rows, {&tree, 1}, leaves);
    for (size_t row = 0; row < n_rows; ++row) {
      const double weight = weights[row] * rows.n_rows() / n_rows;
      for (int64_t k = 0; k < model.traits.leaf_width; ++k)
        mean[tree.output + k] += weight * std::abs(model.leaf(leaves[row])[k]);
    }
    worker.spend(cost::kDescent * n_rows);
  }
  return mean;
}

void Ensemble::predict(const MatrixView& rows, double* out, const RunOptions& options) const {
  check_rows(*model_, rows);
  const size_t block_rows = rows_per_block(*model_);
  const double cycles = cost::kDescent * rows.n_rows * n_trees();
  run_tasks(divide_up(rows.n_rows, block_rows), cycles, options, [&](Worker& worker) {
    RowBlock block(*model_);
    while (const auto task = worker.next_task()) {
      const size_t first = *task * block_rows;
      block.load(rows, first, std::min(block_rows, rows.n_rows - first), worker);
      std::fill_n(out + first * n_outputs(), block.n_rows() * n_outputs(), 0.0);
      add_predictions(block, out + first * n_outputs(), worker);
    }
  });
}

Ensemble Ensemble::with_covers_from(const Background& background, const RunOptions& options) const {
  std::vector<double> leaf_weights(n_leaves());
  weigh_leaves(*model_, background.rows, checked_weights(*model_, background), leaf_weights,
               options);
  auto recounted = std::make_shared<Model>(*model_);
  recounted->has_covers = true;
  std::vector<Branch>& branches = recounted->branches;
  for (auto branch = branches.rbegin(); branch != branches.rend(); ++branch) {
    for (int side : {0, 1}) {
      const int32_t child = branch->child[side];
      branch->cover[side] =
          child < 0 ? leaf_weights[~child] : branches[child].cover[0] + branches[child].cover[1];
    }
  }
  return {std::move(recounted), metadata_};
}

}  // namespace vecshap
