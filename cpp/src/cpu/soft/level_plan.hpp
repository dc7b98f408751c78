// A plan laid out again for single rows: its pieces side by side in bundles, level by level.
#pragma once

#include <deque>
#include <vector>

#include "cpu/kernels/interface.hpp"
#include "game/plan.hpp"
#include "runtime/scratch.hpp"

namespace vecshap {

/// The conditions that consecutive bundles share, so that a row is routed through most only once.
/// Categorical ones come first, which keeps the branch on the kind predictable. They have negative
/// indexes, and the numeric ones count from 0.
struct ConditionSet {
  std::vector<Condition> conditions;
  size_t n_categorical;
};

struct PlannedBundle {
  Bundle bundle;
  const ConditionSet* condition_set;
  const Piece* deepest;  ///< The piece that needs the most quadrature points.
};

class LevelPlan {
 public:
  /// Each output's sums have `slots_per_output` slots, in kSumCopies copies each.
  LevelPlan(const Plan& plan, size_t slots_per_output, const RunOptions& options);
  LevelPlan(const LevelPlan&) = delete;

  std::vector<PlannedBundle> bundles;

 private:
  class Writer;
  /// Owns the arrays of some consecutive bundles.
  struct Store {
    std::vector<PlannedBundle> bundles;
    std::deque<ConditionSet> condition_sets;
    Scratch<std::byte> memory;
  };
  std::vector<Store> stores_;
};

}  // namespace vecshap
