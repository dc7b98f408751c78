// Rows on which a conversion that misreads its splits would predict something else.
#include <algorithm>
#include <cmath>
#include <limits>
#include <tuple>
#include <vector>

#include "model/model.hpp"
#include "model/order_key.hpp"
#include "vecshap/errors.hpp"

namespace vecshap {
namespace {

constexpr size_t kSampledTrees = 32, kSplitsPerTree = 64;

/// A linear congruential generator. Unlike <random>'s distributions, it is the same everywhere.
class Random {
 public:
  uint64_t below(uint64_t end) {
    state_ = state_ * 6364136223846793005u + 1442695040888963407u;
    return (state_ >> 32) * end >> 32;
  }

 private:
  uint64_t state_ = 0;
};

struct TopSplit {
  int32_t column, rank, branch;  ///< The rank counts a tree's splits level by level.
  bool operator<(const TopSplit& other) const {
    return std::tie(column, rank, branch) < std::tie(other.column, other.rank, other.branch);
  }
};

/// The splits near the roots of sampled trees, sorted by column. Rows are likeliest to reach these.
std::vector<TopSplit> top_splits(const Model& model) {
  std::vector<TopSplit> splits;
  std::vector<int32_t> queue;
  const size_t step = model.trees.size() / kSampledTrees + 1;
  for (size_t tree = 0; tree < model.trees.size(); tree += step) {
    queue.assign(model.trees[tree].n_branches > 0, model.trees[tree].root);
    for (size_t i = 0; i < std::min(queue.size(), kSplitsPerTree); ++i) {
      splits.push_back({model.channel(model.conditions[queue[i]]).column, int32_t(i), queue[i]});
      for (const int32_t child : model.branches[queue[i]].child)
        if (child >= 0) queue.push_back(child);
    }
  }
  std::sort(splits.begin(), splits.end());
  return splits;
}

/// The split's threshold or one of its two neighbours, within what every library accepts.
template <typename Real>
double near_threshold(const Condition& split, bool strict, Random& random) {
  const int64_t limit = order_key<Real>(std::numeric_limits<float>::max());
  const int64_t key = threshold_key(split, strict) + int64_t(random.below(3)) - 1;
  return from_order_key<Real>(std::clamp(key, -limit, limit));
}

/// A random code up to one past the set's largest member, or now and then a little further.
double code_near_set(const Condition& split, const Model& model, Random& random) {
  const int64_t first = model.set_offsets[split.limit],
                n_words = model.set_offsets[split.limit + 1] - first;
  const uint32_t last_word = n_words > 0 ? model.set_words[first + n_words - 1] : 0;
  const int64_t end = 32 * n_words - (last_word ? __builtin_clz(last_word) : 0);
  return random.below(end + (random.below(4) ? 1 : 64));
}

}  // namespace

void Ensemble::probe_rows(size_t n_rows, Span<int32_t> n_codes, bool with_nan, double* out) const {
  const Model& model = *model_;
  const EnsembleTraits& traits = model.traits;
  const size_t n_columns = traits.n_columns;
  if (!n_codes.empty() && n_codes.size != n_columns)
    throw InvalidInput("n_codes must be empty or have an entry for each column");
  const std::vector<TopSplit> splits = top_splits(model);
  const double in_range = traits.missing_low / 2 + traits.missing_high / 2;
  Random random;
  std::fill_n(out, n_rows * n_columns, 0.0);
  for (size_t column = 0, end = 0; column < n_columns; ++column) {
    const size_t begin = end;
    while (end < splits.size() && size_t(splits[end].column) == column) ++end;
    const int32_t n_own_codes = n_codes.empty() ? 0 : n_codes[column];
    if (begin == end && n_own_codes <= 0 && in_range == 0) continue;
    size_t nans_left = with_nan && begin < end ? n_rows / 8 : 0;
    const auto draw = [&](size_t rows_left) -> double {
      if (random.below(rows_left) < nans_left) {
        --nans_left;
        return std::nan("");
      }
      if (n_own_codes > 0) return random.below(n_own_codes);
      if (random.below(20) == 0) return in_range;
      if (begin == end) return 0;
      // Splits nearer the root are picked more often.
      const size_t pick = random.below(1 + random.below(end - begin));
      const Condition& split = model.conditions[splits[begin + pick].branch];
      if (split.categorical) return code_near_set(split, model, random);
      return traits.float32 ? near_threshold<float>(split, traits.strict, random)
                            : near_threshold<double>(split, traits.strict, random);
    };
    for (size_t row = 0; row < n_rows; ++row) out[row * n_columns + column] = draw(n_rows - row);
  }
}

}  // namespace vecshap
