#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "vecshap/export.h"
#include "vecshap/request.hpp"

namespace vecshap {

using PlayerPair = std::array<std::int32_t, 2>;

/// Exact Shapley and Banzhaf values of a sum of trees, in time polynomial in its size.
/// It is immutable: copies share their memory, and threads may share one. The caller owns all
/// input and output; every cell of an output is written.
///
/// A `float` output is computed in single precision wherever that is faster, and summed in double.
///
/// Behind a link, each pair of a row and a background row has its raw values multiplied by
/// `Transform::mean_slopes`. Those add up to the output, but are not its Shapley values, and
/// only `values` with `Index::shapley` is defined.
class VECSHAP_API TreeExplainer {
 public:
  /// Copies what it needs of `setup`. The first call lays the trees out for the kernels.
  explicit TreeExplainer(const Ensemble& ensemble, const GameSetup& setup = {},
                         const RunOptions& options = {});

  const Ensemble& ensemble() const;
  std::size_t n_players() const;
  std::size_t n_outputs() const;

  /// The payoff of the empty coalition, [output]. `targets` are one row's, for `Output::loss`.
  std::vector<double> expected_value(const double* targets = nullptr) const;
  const LeafScales& leaf_scales(const RunOptions& options = {}) const;

  /// Writes [row][position][output].
  void values(const MatrixView& rows, double* out, const Request& request = {}) const;
  void values(const MatrixView& rows, float* out, const Request& request = {}) const;

  /// Writes [row][position][position][output]. A cell off the diagonal is half the pair's
  /// interaction index, and each row of the matrix sums to the player's value.
  void interactions(const MatrixView& rows, double* out, const Request& request = {}) const;
  void interactions(const MatrixView& rows, float* out, const Request& request = {}) const;

  /// Writes [row][pair][output]: those cells of the matrix.
  void pair_interactions(const MatrixView& rows, Span<PlayerPair> pairs, double* out,
                         const Request& request = {}) const;
  void pair_interactions(const MatrixView& rows, Span<PlayerPair> pairs, float* out,
                         const Request& request = {}) const;

  /// The pairs of players that share a path, in no set order. No others interact.
  std::vector<PlayerPair> interacting_pairs(const RunOptions& options = {}) const;

 private:
  struct VECSHAP_PRIVATE State;
  std::shared_ptr<const State> state_;
};

}  // namespace vecshap
