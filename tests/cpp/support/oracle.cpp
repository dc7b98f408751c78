#include "oracle.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

using std::size_t;

Oracle::Oracle(const Forest& forest) : forest(forest), player_of_column(forest.traits.n_columns) {
  std::iota(player_of_column.begin(), player_of_column.end(), 0);
}

size_t Oracle::n_players() const {
  return 1 + *std::max_element(player_of_column.begin(), player_of_column.end());
}

bool Oracle::goes_left(size_t node, const double* row) const {
  const vecshap::EnsembleTraits& traits = forest.traits;
  const double given = row[forest.column[node]], x = traits.float32 ? float(given) : given;
  const bool is_in_range = traits.missing_low <= x && x <= traits.missing_high;
  if (std::isnan(x) || (is_in_range && forest.range_is_missing[node]))
    return forest.missing_left[node];
  const int set = forest.category_set[node];
  if (set < 0) return traits.strict ? x < forest.threshold[node] : x <= forest.threshold[node];
  const double code = traits.codes_round_toward_zero ? std::trunc(x) : std::floor(x);
  const std::int64_t first = forest.set_offsets[set], n_words = forest.set_offsets[set + 1] - first;
  return code >= 0 && code < 32 * n_words &&
         (forest.set_words[first + int(code) / 32] >> int(code) % 32 & 1);
}

Oracle::Numbers Oracle::raw_output(const double* row, unsigned coalition,
                                   const double* other) const {
  Numbers output = forest.base_value;
  const size_t width = forest.traits.leaf_width;
  std::vector<std::pair<size_t, long double>> open;  // A deep path multiplies its roundings.
  for (size_t tree = 0; tree < forest.tree_output.size(); ++tree) {
    const size_t root = forest.tree_offsets[tree];
    for (open.emplace_back(root, 1); !open.empty();) {
      const auto [node, share] = open.back();
      open.pop_back();
      if (forest.left[node] < 0) {
        for (size_t k = 0; k < width; ++k)
          output[forest.tree_output[tree] + k] += share * forest.value[node * width + k];
        continue;
      }
      const size_t left = root + forest.left[node], right = root + forest.right[node];
      const double* source = coalition >> player_of_column[forest.column[node]] & 1 ? row : other;
      if (source) {
        open.emplace_back(goes_left(node, source) ? left : right, share);
        continue;
      }
      const long double total = forest.cover[left] + static_cast<long double>(forest.cover[right]);
      for (const size_t child : {left, right})
        open.emplace_back(child, share * (total > 0 ? forest.cover[child] / total : 0.5));
    }
  }
  return output;
}

Oracle::Numbers Oracle::payoffs(const double* row) const {
  const size_t width = forest.base_value.size(), n_others = background ? background->n_rows : 1;
  const double total =
      weights.empty() ? n_others : std::accumulate(weights.begin(), weights.end(), 0.0);
  Numbers table(width << n_players());
  for (unsigned coalition = 0; coalition < 1u << n_players(); ++coalition) {
    for (size_t i = 0; i < n_others; ++i) {
      const Numbers raw = raw_output(row, coalition, background ? (*background)[i] : nullptr);
      const double share = (weights.empty() ? 1 : weights[i]) / total;
      for (size_t k = 0; k < width; ++k)
        table[coalition * width + k] += share * (link ? link(raw[k]) : raw[k]);
    }
  }
  return table;
}

double Oracle::weight_of(unsigned coalition, size_t n_others) const {
  if (banzhaf) return std::pow(0.5, n_others);
  const int size = __builtin_popcount(coalition);
  return std::tgamma(size + 1) * std::tgamma(n_others - size + 1) / std::tgamma(n_others + 2);
}

Oracle::Numbers Oracle::values_of(const Numbers& table) const {
  const size_t n = n_players(), width = forest.base_value.size();
  Numbers result(n * width);
  for (size_t i = 0; i < n; ++i)
    for (unsigned others = 0; others < 1u << n; ++others)
      for (size_t k = 0; k < width && !(others >> i & 1); ++k)
        result[i * width + k] += weight_of(others, n - 1) * (table[(others | 1u << i) * width + k] -
                                                             table[others * width + k]);
  return result;
}

Oracle::Numbers Oracle::values(const double* row) const { return values_of(payoffs(row)); }

Oracle::Numbers Oracle::interactions(const double* row) const {
  const size_t n = n_players(), width = forest.base_value.size();
  const Numbers table = payoffs(row), singles = values_of(table);
  Numbers matrix(n * n * width);
  for (size_t k = 0; k < width; ++k) {
    const auto payoff = [&](unsigned coalition) { return table[coalition * width + k]; };
    for (size_t i = 0; i < n; ++i) {
      double& diagonal = matrix[(i * n + i) * width + k] = singles[i * width + k];
      for (size_t j = 0; j < n; ++j) {
        if (i == j) continue;
        const unsigned a = 1u << i, b = 1u << j;
        double& half = matrix[(i * n + j) * width + k];
        for (unsigned s = 0; s < 1u << n; ++s)
          if (!(s & (a | b)))
            half += weight_of(s, n - 2) / 2 *
                    (payoff(s | a | b) - payoff(s | a) - payoff(s | b) + payoff(s));
        diagonal -= half;
      }
    }
  }
  return matrix;
}
