#include <optional>

#include "support.hpp"

template <typename... Arrays>
static void shorten_one_of(Input& input, Arrays&... arrays) {
  int chosen = input.ConsumeIntegral<uint8_t>() - 1;  // Mostly none.
  const auto shorten = [&](auto& array) {
    array.resize(input.ConsumeIntegralInRange<size_t>(0, array.size()));
    array.shrink_to_fit();  // So that AddressSanitizer sees a read past the end.
  };
  ((chosen-- == 0 ? shorten(arrays) : void()), ...);
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  Input input(data, size);
  const auto choices = input.ConsumeIntegral<uint8_t>();
  ForestShape shape;
  Forest f = mutated_forest(input, shape);
  shorten_one_of(input, f.base_value, f.tree_offsets, f.tree_output, f.tree_round, f.left, f.right,
                 f.column, f.threshold, f.cover, f.value, f.missing_left, f.range_is_missing,
                 f.category_set, f.set_offsets, f.set_words);
  if (input.ConsumeIntegral<uint8_t>() == 1) f.traits.leaf_width = input.ConsumeIntegral<int64_t>();
  std::optional<vecshap::Ensemble> ensemble;
  try {
    ensemble = f.ensemble();
  } catch (const vecshap::InvalidModel&) {
    return 0;
  }
  exercise(*ensemble, choices);
  return 0;
}
