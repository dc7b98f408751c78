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

void Ensemble::code_counts(int32_t* out) const {
  const Model& model = *model_;
  std::fill_n(out, traits().n_columns, 0);
  if (model.categorical_channels.empty()) return;
  for (const Condition& condition : model.conditions) {
    if (!condition.categorical) continue;
    const uint32_t* words = model.set_words.data() + model.set_offsets[condition.limit];
    int64_t n_words = model.set_offsets[condition.limit + 1] - model.set_offsets[condition.limit];
    while (n_words > 0 && words[n_words - 1] == 0) --n_words;
    const int64_t n_codes = n_words ? 32 * n_words - __builtin_clz(words[n_words - 1]) : 1;
    int32_t& count = out[model.channel(condition).column];
    count = std::max(count, static_cast<int32_t>(n_codes));
  }
}

bool Ensemble::has_covers() const { return model_->has_covers; }

size_t Ensemble::n_rounds() const {
  int64_t last = -1;
  for (const Tree& tree : model_->trees) last = std::max<int64_t>(last, tree.round);
  return last + 1;
}

Ensemble Ensemble::with_metadata(std::string metadata) const {
  return {model_, std::move(metadata)};
}

void check_outputs(const Model& model, Span<int32_t> outputs) {
  if (outputs.empty()) throw InvalidInput("no output is chosen");
  std::vector<bool> is_chosen(model.base_value.size());
  for (size_t i = 0; i < outputs.size; ++i) {
    if (outputs[i] < 0 || size_t(outputs[i]) >= is_chosen.size())
      throw InvalidInput(
          message("output ", outputs[i], " is chosen, but the model has ", is_chosen.size()));
    if (is_chosen[outputs[i]])
      throw InvalidInput(message("output ", outputs[i], " is chosen twice"));
    is_chosen[outputs[i]] = true;
  }
}

Ensemble Ensemble::with_outputs(Span<int32_t> outputs) const {
  check_outputs(*model_, outputs);
  FlatModel flat(*model_, outputs);
  if (traits().link == Link::softmax && outputs.size < n_outputs())
    flat.arrays.traits.link = Link::unknown;
  return Ensemble(flat.arrays);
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
