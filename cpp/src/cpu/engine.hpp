// The CPU's side of a `TreeExplainer`: it chooses the algorithms, and keeps their caches.
#pragma once

#include "cpu/soft/level_plan.hpp"
#include "cpu/tree_job.hpp"

namespace vecshap {

class CpuEngine {
 public:
  /// Throws `InvalidInput` if VECSHAP_ALGORITHM names no algorithm.
  CpuEngine();

  /// Every call must give the same game and plan. Threads may call it at once.
  void run(const Game& game, const Plan& plan, const SlotJob& job) const;

 private:
  const Forced forced_;
  Lazy<LevelPlan> levels_;
  Lazy<ShareCache> shares_;
  Lazy<PartnerCache> partners_;    ///< For all pairs.
  Lazy<IndexWeights> weights_[2];  ///< Shapley, Banzhaf.
};

}  // namespace vecshap
