#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "vecshap/export.h"
#include "vecshap/link.hpp"
#include "vecshap/matrix_view.hpp"
#include "vecshap/run_options.hpp"

namespace vecshap {

/// An array in the caller's memory.
template <typename T>
struct Span {
  const T* data = nullptr;
  std::size_t size = 0;

  Span() = default;
  Span(const T* data, std::size_t size) : data(data), size(size) {}
  template <typename Container, typename = decltype(std::declval<const Container&>().data())>
  Span(const Container& container) : data(container.data()), size(container.size()) {}
  const T& operator[](std::size_t i) const { return data[i]; }
  bool empty() const { return size == 0; }
};

/// One entry for each node, the trees being concatenated. A library that keeps each tree as an
/// array of records can instead give `tree_starts`, leaving `data` null: node i of tree t is then
/// at the address tree_starts[t] + i * stride.
template <typename T>
struct NodeArray : Span<T> {
  using Span<T>::Span;
  const char* const* tree_starts = nullptr;
  std::size_t stride = sizeof(T);
};

/// Settings that all trees of an ensemble share.
struct EnsembleTraits {
  std::int64_t n_columns = 0;
  /// Numbers in each leaf. They add to consecutive outputs.
  std::int64_t leaf_width = 1;
  /// Inputs are cast to float first. Thresholds are always compared exactly as given.
  bool float32 = false;
  /// A number goes left when x < threshold, not when x <= threshold.
  bool strict = false;
  /// Category codes round toward zero, not down: -0.5 is code 0, not a code in no set.
  bool codes_round_toward_zero = false;
  /// Values in [missing_low, missing_high] are missing too at splits with `range_is_missing`.
  double missing_low = 0;
  double missing_high = 0;
  /// The leaves were divided by the number of rounds.
  bool averaged = false;
  /// The response is `link` of `link_scale` times the raw output.
  Link link = Link::unknown;
  double link_scale = 1;
};

/// Trees as flat arrays, their nodes end to end. A tree's first node is its root, and nodes that
/// the root does not reach are ignored. Arrays marked optional may be empty.
struct TreeArrays {
  EnsembleTraits traits;
  Span<double> base_value;  ///< One per output.

  Span<std::int64_t> tree_offsets;  ///< Each tree's first node, then the number of nodes.
  Span<std::int32_t> tree_output;   ///< Optional: the first output that each tree adds to.
  Span<std::int32_t> tree_round;    ///< Optional: each tree's boosting round, from 0.

  NodeArray<std::int32_t> left;  ///< The child's index within its tree, or -1 at a leaf.
  NodeArray<std::int32_t> right;
  NodeArray<std::int32_t> column;
  NodeArray<double> threshold;
  NodeArray<double> cover;  ///< Training weight, at leaves too. Optional with a background.
  NodeArray<double>
      value;  ///< [node][leaf_width], read at leaves. A tree's entries are contiguous.
  NodeArray<std::uint8_t> missing_left;      ///< Optional.
  NodeArray<std::uint8_t> range_is_missing;  ///< Optional.
  NodeArray<std::int32_t> category_set;  ///< Optional: the set that goes left, or -1 if numeric.

  Span<std::int64_t> set_offsets;  ///< Optional: each set's first word, then the number of words.
  Span<std::uint32_t> set_words;   ///< Code c is bit c % 32 of a set's word c / 32.

  double leaf_scale = 1;  ///< Multiplies every leaf as it is copied.
};

struct Model;

/// A validated, immutable sum of trees. Copies share their memory, and threads may share one.
class VECSHAP_API Ensemble {
 public:
  /// Copies the arrays. Throws `InvalidModel`, naming the tree and node at fault.
  explicit Ensemble(const TreeArrays& arrays);

  /// The saved format. Reading throws `InvalidModel` for truncated, altered or newer content.
  std::string to_bytes() const;
  static Ensemble from_bytes(std::string_view bytes);
  static bool has_saved_signature(std::string_view bytes);
  /// Replaces the file whole or not at all. Both throw `std::system_error` if the system fails.
  void save(const std::string& path) const;
  static Ensemble load(const std::string& path);

  const EnsembleTraits& traits() const;
  const std::string& metadata() const;
  std::size_t n_outputs() const;
  std::size_t n_trees() const;
  std::size_t n_leaves() const;
  /// 0 if the trees have no rounds.
  std::size_t n_rounds() const;
  bool has_covers() const;
  Span<double> base_value() const;
  /// No raw output is larger in magnitude.
  double output_bound() const;
  /// What an explainer keeps for each background row, however sparse it is.
  std::size_t bytes_per_background_row() const;
  /// Writes for each column one more than the greatest category code that its splits name: at least
  /// 1 if it has a categorical split, and otherwise 0.
  void code_counts(std::int32_t* out) const;

  /// Writes the raw output, [row][output].
  void predict(const MatrixView& rows, double* out, const RunOptions& options = {}) const;
  /// Writes rows, [row][column], on which to compare `predict` with the library that the trees came
  /// from: numbers at and beside thresholds, category codes and missing values. `n_codes` is empty,
  /// or has for each column 0 or the number of codes that the library accepts there.
  void probe_rows(std::size_t n_rows, Span<std::int32_t> n_codes, bool with_nan, double* out) const;

  /// `metadata` is saved with the trees, and not interpreted.
  Ensemble with_metadata(std::string metadata) const;
  Ensemble first_rounds(std::size_t n_rounds) const;
  /// A model of these raw outputs alone, in this order, without metadata. Part of a softmax has an
  /// unknown link. Throws `InvalidInput` unless there are some, all distinct and in range.
  Ensemble with_outputs(Span<std::int32_t> outputs) const;
  /// The same trees, each node's cover being the weight of these rows that reaches it.
  Ensemble with_covers_from(const Background& rows, const RunOptions& options = {}) const;

  const Model& model() const { return *model_; }

 private:
  Ensemble(std::shared_ptr<const Model> model, std::string metadata);

  std::shared_ptr<const Model> model_;
  std::string metadata_;
};

}  // namespace vecshap
