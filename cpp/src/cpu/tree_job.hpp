// One call of the fast explainer: which route each piece takes.
#pragma once

#include <functional>

#include "cpu/index_weights.hpp"
#include "cpu/soft/soft_algorithm.hpp"
#include "cpu/tables/leaf_shares.hpp"
#include "game/pair_index.hpp"
#include "game/plan.hpp"

namespace vecshap {

/// The finished sums of one row.
class RowSums {
 public:
  RowSums(const double* sums, std::size_t slot_stride, std::size_t slots_per_output, bool mirrored)
      : sums_(sums),
        slot_stride_(slot_stride),
        output_stride_(mirrored ? 0 : slots_per_output),
        second_sign_(mirrored ? -1 : 1) {}

  double operator()(std::size_t slot, std::size_t output) const {
    const double sum = sums_[(output * output_stride_ + slot) * slot_stride_];
    return output ? second_sign_ * sum + 0.0 : sum;  // Adding zero turns -0 into 0.
  }

 private:
  const double* sums_;
  std::size_t slot_stride_, output_stride_;
  double second_sign_;
};

struct TreeJob {
  const Game& game;
  const Plan& plan;
  const ShareCache& cache;
  const IndexWeights& weights;
  const Arithmetic& arithmetic;
  SlotLayout layout;
  const PartnerCache* partners;  ///< For this layout, or null.
  const MatrixView& rows;
  const Request& request;
  std::size_t cells_per_row;  ///< That `write_row` writes.
  /// Called once for each row, on any thread.
  std::function<void(std::size_t row, const RowSums& sums)> write_row;

  /// Over all the outputs that have pieces.
  std::size_t n_slots() const {
    return layout.size() * (plan.mirrors_second_output ? 1 : game.transform.n_outputs());
  }
};

void run_tree_job(const TreeJob& job);

}  // namespace vecshap
