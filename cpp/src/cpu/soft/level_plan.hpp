// A plan laid out again for single rows: its pieces side by side in bundles, level by level.
#pragma once

#include <cstdint>
#include <deque>
#include <vector>

#include "game/plan.hpp"
#include "runtime/scratch.hpp"

namespace vecshap {

/// Conditions that consecutive bundles share, so that a row meets most of them once. Categorical
/// ones come first, which keeps routing's one branch predictable. Their indexes run up to -1.
struct Roster {
  std::vector<Condition> conditions;
  std::size_t n_categorical;
};

struct PlannedBundle {
  Bundle bundle;
  const Roster* roster;
  const Piece* deepest;  ///< A piece that needs as many points as any.
};

class LevelPlan {
 public:
  /// Each output's sums have `slots_per_output` slots, in kSumCopies copies each.
  LevelPlan(const Plan& plan, std::size_t slots_per_output, const RunOptions& options);
  LevelPlan(const LevelPlan&) = delete;

  std::vector<PlannedBundle> bundles;

 private:
  class Writer;
  /// What the bundles of one run of pieces view.
  struct Store {
    std::vector<PlannedBundle> bundles;
    std::deque<Roster> rosters;
    Scratch<std::byte> memory;
  };
  std::vector<Store> stores_;
};

}  // namespace vecshap
