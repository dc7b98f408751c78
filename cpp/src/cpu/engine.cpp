#include "cpu/engine.hpp"

#include <cstdlib>

#include "cpu/soft/level_job.hpp"
#include "runtime/message.hpp"
#include "vecshap/errors.hpp"

namespace vecshap {

static Forced forced_algorithm() {
  const char* given = std::getenv("VECSHAP_ALGORITHM");
  const std::string_view name = given ? given : "";
  if (name.empty()) return Forced::none;
  if (name == "soft") return Forced::soft;
  if (name == "soft_row") return Forced::soft_row;
  if (name == "levels") return Forced::levels;
  if (name == "tables") return Forced::tables;
  if (name == "matching") return Forced::matching;
  throw InvalidInput(message("VECSHAP_ALGORITHM is \"", name,
                             "\", but must be soft, soft_row, levels, tables or matching"));
}

CpuEngine::CpuEngine() : forced_(forced_algorithm()) {}

void CpuEngine::run(const Game& game, const Plan& plan, const SlotJob& wanted) const {
  const RunOptions& options = wanted.request.run;
  const Index index = wanted.request.index;
  const ShareCache& shares =
      shares_.get(options, [&](Worker& worker) { return make_share_cache(game, plan, worker); });
  const IndexWeights& weights = weights_[index == Index::banzhaf].get(
      options, [&](Worker&) { return IndexWeights(index, game, plan); });
  const PartnerCache* partners = nullptr;
  if (wanted.has_all_pairs)
    partners = &partners_.get(options, [&](Worker&) { return make_partner_cache(plan); });
  const SoftKernel& soft_kernel = wanted.allows_floats ? kernels().float32 : kernels().float64;
  const TreeJob job{wanted, game, plan, shares, weights, soft_kernel, partners, forced_};
  if (job.rows.n_rows == 0) return;
  if (!suits_levels(job)) return run_tree_job(job);
  run_level_job(job, levels_.get(options, [&](Worker&) {
    return LevelPlan(plan, job.layout.size(), with_zero_progress(options));
  }));
}

}  // namespace vecshap
