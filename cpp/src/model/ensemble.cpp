#include "vecshap/ensemble.hpp"

#include <algorithm>
#include <utility>

#include "model/model.hpp"
#include "runtime/message.hpp"
#include "vecshap/errors.hpp"

namespace vecshap {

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
  int64_t last = -1;
  for (const Tree& tree : model_->trees) last = std::max<int64_t>(last, tree.round);
  return last + 1;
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

}  // namespace vecshap
