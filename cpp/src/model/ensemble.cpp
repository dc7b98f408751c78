#include "vecshap/ensemble.hpp"

#include <algorithm>
#include <utility>

#include "model/model.hpp"
#include "model/row_block.hpp"
#include "runtime/message.hpp"
#include "runtime/sum_job.hpp"
#include "vecshap/errors.hpp"

namespace vecshap {
namespace {

using std::int32_t, std::size_t;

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
  const double cycles = kCyclesPerDescent * rows.n_rows * model.trees.size();
  run_tasks(n_tasks, cycles, options, [&](Worker& worker) {
    RowBlock block(model);
    std::vector<int32_t> leaves(block_rows);
    while (const auto task = worker.next_task()) {
      for (size_t first = 0; first < rows.n_rows; first += block_rows) {
        block.load(rows, first, std::min(block_rows, rows.n_rows - first), worker);
        for (size_t tree = *task; tree < model.trees.size(); tree += n_tasks) {
          block.find_leaves({&model.trees[tree], 1}, leaves.data());
          for (size_t row = 0; row < block.n_rows(); ++row)
            leaf_weights[leaves[row]] += weights[first + row];
          worker.spend(kCyclesPerDescent * block_rows);
        }
      }
    }
  });
}

}  // namespace

Ensemble::Ensemble(const TreeArrays& arrays)
    : model_(std::make_shared<Model>(validated_model(arrays))) {}

Ensemble::Ensemble(std::shared_ptr<const Model> model, std::string metadata)
    : model_(std::move(model)), metadata_(std::move(metadata)) {}

const EnsembleTraits& Ensemble::traits() const { return model_->traits; }
const std::string& Ensemble::metadata() const { return metadata_; }
size_t Ensemble::n_outputs() const { return model_->base_value.size(); }
size_t Ensemble::n_trees() const { return model_->trees.size(); }
size_t Ensemble::n_leaves() const { return model_->branches.size() + n_trees(); }
Span<double> Ensemble::base_value() const { return model_->base_value; }

double Ensemble::output_bound() const { return model_->output_bound; }

size_t Ensemble::bytes_per_background_row() const {
  const size_t key_size = traits().float32 ? sizeof(float) : sizeof(double);
  return key_size * model_->numeric_channels.size() +
         sizeof(int32_t) * model_->categorical_channels.size() + sizeof(double) * (n_outputs() + 1);
}

size_t Ensemble::n_rounds() const {
  std::int64_t last = -1;
  for (const Tree& tree : model_->trees) last = std::max<std::int64_t>(last, tree.round);
  return last + 1;
}

void Ensemble::predict(const MatrixView& rows, double* out, const RunOptions& options) const {
  check_rows(*model_, rows);
  const size_t block_rows = rows_per_block(*model_);
  const double cycles = kCyclesPerDescent * rows.n_rows * n_trees();
  run_tasks(divide_up(rows.n_rows, block_rows), cycles, options, [&](Worker& worker) {
    RowBlock block(*model_);
    while (const auto task = worker.next_task()) {
      const size_t first = *task * block_rows;
      block.load(rows, first, std::min(block_rows, rows.n_rows - first), worker);
      std::fill_n(out + first * n_outputs(), block.n_rows() * n_outputs(), 0.0);
      block.add_predictions(out + first * n_outputs(), worker);
    }
  });
}

Ensemble Ensemble::with_metadata(std::string metadata) const {
  return {model_, std::move(metadata)};
}

Ensemble Ensemble::first_rounds(size_t kept) const {
  const size_t all = n_rounds();
  if (all == 0) throw InvalidInput("tree_limit needs rounds, and this model's trees have none");
  if (kept == 0 || kept > all)
    throw InvalidInput(message("tree_limit is ", kept, ", but must be from 1 to the ", all,
                               " rounds that the model predicts with"));
  Model limited = *model_;
  const auto is_late = [&](const Tree& tree) { return size_t(tree.round) >= kept; };
  limited.trees.erase(std::remove_if(limited.trees.begin(), limited.trees.end(), is_late),
                      limited.trees.end());
  if (limited.traits.averaged)
    for (double& value : limited.leaf_values) value *= static_cast<double>(all) / kept;
  // Going through flat arrays drops the nodes and channels that only the later trees used.
  return Ensemble(FlatModel(limited).arrays).with_metadata(metadata_);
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
