#include <cfloat>
#include <cmath>
#include <cstring>
#include <limits>

#include "support.hpp"

namespace {

template <typename T>
void overwrite(Input& input, T& number) {
  if constexpr (std::is_same_v<T, double>)
    number = awkward_number(input);
  else
    number = input.ConsumeBool() ? input.ConsumeIntegral<T>()
                                 : static_cast<T>(input.ConsumeIntegralInRange(-2, 40));
}

template <typename T>
void overwrite(Input& input, std::vector<T>& array) {
  if (!array.empty())
    overwrite(input, array[input.ConsumeIntegralInRange<size_t>(0, array.size() - 1)]);
}

template <typename... Fields>
void overwrite_one_of(Input& input, Fields&... fields) {
  int chosen = input.ConsumeIntegralInRange<int>(0, sizeof...(fields) - 1);
  ((chosen-- == 0 ? overwrite(input, fields) : void()), ...);
}

}  // namespace

double awkward_number(Input& input) {
  constexpr double kEdges[] = {0,       1,       0.5,     1e-17,   1e17,         1e-290,   1e290,
                               DBL_MIN, DBL_MAX, FLT_MAX, FLT_MIN, DBL_TRUE_MIN, INFINITY, NAN};
  if (!input.ConsumeBool()) return (input.ConsumeBool() ? -1 : 1) * input.PickValueInArray(kEdges);
  const auto bits = input.ConsumeIntegral<uint64_t>();
  double number;
  std::memcpy(&number, &bits, sizeof number);
  return number;
}

Forest mutated_forest(Input& input, ForestShape& shape) {
  const auto from = [&](int least, int most) { return input.ConsumeIntegralInRange(least, most); };
  shape = {from(1, 9), from(0, 4), from(0, 6), 0.25, from(1, 3), 1, from(0, 2), from(0, 1) == 1};
  shape.leaf_width = from(1, shape.n_outputs);
  Forest f = random_forest(shape, from(0, 255));
  f.traits.link = vecshap::Link(from(0, 10));
  f.traits.averaged = input.ConsumeBool();
  for (int n = from(0, 7); n > 0; --n)
    overwrite_one_of(input, f.cover, f.threshold, f.value, f.base_value, f.left, f.right, f.column,
                     f.category_set, f.missing_left, f.range_is_missing, f.tree_offsets,
                     f.tree_output, f.tree_round, f.set_offsets, f.set_words, f.traits.n_columns,
                     f.traits.missing_low, f.traits.missing_high, f.traits.link_scale);
  return f;
}
