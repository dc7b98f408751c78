// Path-dependent values for a few rows, one row at a time, from a `LevelPlan`.
#pragma once

#include "cpu/soft/level_plan.hpp"
#include "cpu/tree_job.hpp"

namespace vecshap {

/// Whether `run_level_job` can do this job, and faster than `run_tree_job`.
bool suits_levels(const TreeJob& job);

void run_level_job(const TreeJob& job, const LevelPlan& levels);

}  // namespace vecshap
