// The C interface to `Ensemble`.
#include <algorithm>
#include <cstdlib>
#include <new>

#include "arguments.hpp"
#include "status.hpp"

using namespace vecshap;
using namespace vecshap::c_api;

#define VECSHAP_SAME_IN_C(name, c_name, number) \
  static_assert(VECSHAP_LINK_##c_name == number && number < kLinkCount);
VECSHAP_FOR_EACH_LINK(VECSHAP_SAME_IN_C)

namespace {

EnsembleTraits traits_of(const vecshap_trees& trees) {
  EnsembleTraits traits;
  traits.n_columns = size_of({trees.n_columns}, "a row");
  traits.leaf_width = size_of({std::max<size_t>(trees.leaf_width, 1)}, "a leaf");
  traits.float32 = trees.float32;
  traits.strict = trees.strict;
  traits.codes_round_toward_zero = trees.codes_round_toward_zero;
  traits.missing_low = trees.missing_low;
  traits.missing_high = trees.missing_high;
  traits.averaged = trees.averaged;
  traits.link = Link(checked_choice(trees.link, kLinkCount - 1, "link"));
  traits.link_scale = trees.link_scale == 0 ? 1 : trees.link_scale;
  return traits;
}

TreeArrays arrays_of(const vecshap_trees& trees) {
  const size_t n_trees = size_of({trees.n_trees}, "tree_offsets"), n_nodes = trees.n_nodes,
               n_sets = size_of({trees.n_sets}, "set_offsets");
  const auto view = [](auto& array, const auto* data, Shape shape, const char* name) {
    const auto span = span_of(data, shape, name);
    array = {span.data, span.size};
  };
  const auto view_if_given = [&](auto& array, const auto* data, size_t size, const char* name) {
    if (data) view(array, data, {size}, name);
  };
  TreeArrays arrays;
  arrays.traits = traits_of(trees);
  view(arrays.base_value, trees.base_value, {trees.n_outputs}, "base_value");
  view(arrays.tree_offsets, trees.tree_offsets, {n_trees + 1}, "tree_offsets");
  view_if_given(arrays.tree_output, trees.tree_output, n_trees, "tree_output");
  view_if_given(arrays.tree_round, trees.tree_round, n_trees, "tree_round");
  view(arrays.left, trees.left, {n_nodes}, "left");
  view(arrays.right, trees.right, {n_nodes}, "right");
  view(arrays.column, trees.column, {n_nodes}, "column");
  view(arrays.threshold, trees.threshold, {n_nodes}, "threshold");
  view(arrays.value, trees.value, {n_nodes, size_t(arrays.traits.leaf_width)}, "value");
  view_if_given(arrays.cover, trees.cover, n_nodes, "cover");
  view_if_given(arrays.missing_left, trees.missing_left, n_nodes, "missing_left");
  view_if_given(arrays.range_is_missing, trees.range_is_missing, n_nodes, "range_is_missing");
  view_if_given(arrays.category_set, trees.category_set, n_nodes, "category_set");
  if (n_sets) view(arrays.set_offsets, trees.set_offsets, {n_sets + 1}, "set_offsets");
  view(arrays.set_words, trees.set_words, {trees.n_set_words}, "set_words");
  return arrays;
}

const Ensemble& trees_of(const vecshap_ensemble* ensemble) {
  return required(ensemble, "ensemble").trees;
}

template <typename Make>
vecshap_status make_ensemble(const char* function, vecshap_ensemble** made, Make&& make) {
  return guarded(function, [&] {
    vecshap_ensemble*& handle = cleared(made);
    handle = new vecshap_ensemble{make()};
  });
}

}  // namespace

vecshap_status vecshap_ensemble_from_trees(const vecshap_trees* trees, vecshap_ensemble** made) {
  return make_ensemble(__func__, made,
                       [&] { return Ensemble(arrays_of(required(trees, "trees"))); });
}

vecshap_status vecshap_ensemble_load(const char* path, vecshap_ensemble** made) {
  return make_ensemble(__func__, made, [&] { return Ensemble::load(&required(path, "path")); });
}

vecshap_status vecshap_ensemble_from_bytes(const void* bytes, size_t size,
                                           vecshap_ensemble** made) {
  return make_ensemble(__func__, made, [&] {
    const Span<char> content = span_of(static_cast<const char*>(bytes), {size}, "bytes");
    return Ensemble::from_bytes({content.data, content.size});
  });
}

vecshap_status vecshap_ensemble_save(const vecshap_ensemble* ensemble, const char* path) {
  return guarded(__func__, [&] { trees_of(ensemble).save(&required(path, "path")); });
}

vecshap_status vecshap_ensemble_to_bytes(const vecshap_ensemble* ensemble, void** bytes,
                                         size_t* size) {
  return guarded(__func__, [&] {
    required(bytes, "bytes") = nullptr;
    required(size, "size") = 0;
    const std::string content = trees_of(ensemble).to_bytes();
    *bytes = std::malloc(content.size());
    if (!*bytes) throw std::bad_alloc();
    *size = content.copy(static_cast<char*>(*bytes), content.size());
  });
}

vecshap_status vecshap_ensemble_first_rounds(const vecshap_ensemble* ensemble, size_t n_rounds,
                                             vecshap_ensemble** made) {
  return make_ensemble(__func__, made, [&] { return trees_of(ensemble).first_rounds(n_rounds); });
}

vecshap_status vecshap_ensemble_with_covers_from(const vecshap_ensemble* ensemble,
                                                 const vecshap_background* background,
                                                 const vecshap_run* run, vecshap_ensemble** made) {
  return make_ensemble(__func__, made, [&] {
    return trees_of(ensemble).with_covers_from(background_of(required(background, "background")),
                                               options_of(or_default(run)));
  });
}

void vecshap_ensemble_free(vecshap_ensemble* ensemble) { delete ensemble; }

vecshap_status vecshap_ensemble_get_info(const vecshap_ensemble* ensemble,
                                         vecshap_ensemble_info* info) {
  return guarded(__func__, [&] {
    const Ensemble& trees = trees_of(ensemble);
    const EnsembleTraits& traits = trees.traits();
    required(info, "info") = {size_t(traits.n_columns), trees.n_outputs(), trees.n_trees(),
                              trees.n_rounds(),         int(traits.link),  traits.link_scale,
                              trees.metadata().c_str()};
  });
}

vecshap_status vecshap_predict(const vecshap_ensemble* ensemble, const vecshap_rows* rows,
                               const vecshap_run* run, double* out, size_t n_out) {
  return guarded(__func__, [&] {
    const Ensemble& trees = trees_of(ensemble);
    const MatrixView view = view_of(required(rows, "rows"));
    check_array(out, n_out, {view.n_rows, trees.n_outputs()}, "out");
    trees.predict(view, out, options_of(or_default(run)));
  });
}
