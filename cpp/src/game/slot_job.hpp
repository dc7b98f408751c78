// What an explainer asks of a device: for each row, the sum in each slot.
#pragma once

#include <functional>

#include "game/pair_index.hpp"
#include "vecshap/request.hpp"

namespace vecshap {

/// The finished sums of one row.
class RowSums {
 public:
  RowSums(const double* sums, size_t slot_stride, size_t slots_per_output, bool mirrored)
      : sums_(sums),
        slot_stride_(slot_stride),
        output_stride_(mirrored ? 0 : slots_per_output),
        second_sign_(mirrored ? -1 : 1) {}

  double operator()(size_t slot, size_t output) const {
    const double sum = sums_[(output * output_stride_ + slot) * slot_stride_];
    return output ? second_sign_ * sum + 0.0 : sum;  // Adding zero turns -0 into 0.
  }

 private:
  const double* sums_;
  size_t slot_stride_, output_stride_;
  double second_sign_;
};

struct SlotJob {
  const MatrixView& rows;
  const Request& request;
  SlotLayout layout;
  bool has_all_pairs;  ///< The layout has every pair that shares a path, as later jobs' will too.
  bool allows_floats;
  size_t cells_per_row;  ///< How many numbers `write_row` writes.
  /// Called once for each row, on any thread.
  const std::function<void(size_t row, const RowSums& sums)>& write_row;
};

}  // namespace vecshap
