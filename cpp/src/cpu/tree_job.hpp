// Runs a job in blocks of rows, giving each piece to the algorithm that the schedule chooses.
#pragma once

#include "cpu/index_weights.hpp"
#include "cpu/soft/soft_algorithm.hpp"
#include "cpu/tables/leaf_shares.hpp"
#include "game/plan.hpp"
#include "game/slot_job.hpp"

namespace vecshap {

/// What VECSHAP_ALGORITHM can ask for. Work that the algorithm cannot do is scheduled as usual.
enum class Forced { none, soft, soft_row, levels, tables, matching };

struct TreeJob : SlotJob {
  const Game& game;
  const Plan& plan;
  const ShareCache& cache;
  const IndexWeights& weights;
  const SoftKernel& soft_kernel;
  const PartnerCache* partners;  ///< For this layout, or null.
  Forced forced;

  /// Over all the outputs that have pieces.
  size_t n_slots() const {
    return layout.size() * (plan.mirrors_second_output ? 1 : game.transform.n_outputs());
  }
};

void run_tree_job(const TreeJob& job);

}  // namespace vecshap
