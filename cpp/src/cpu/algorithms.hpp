#pragma once

#include <cmath>
#include <limits>

#include "cpu/matching/match_algorithm.hpp"
#include "cpu/soft/soft_algorithm.hpp"
#include "cpu/tables/table_algorithm.hpp"
#include "cpu/tree_job.hpp"

namespace vecshap {

/// One thread's instance of each algorithm, with its scratch memory.
struct Algorithms {
  Algorithms(const TreeJob& job, size_t route_cache_bytes)
      : has_background(job.game.has_background()),
        forces_tables(job.forced == Forced::tables),
        soft(job.weights, job.soft_kernel, job.layout, job.partners),
        matches(job.game, job.weights, job.layout),
        shares(job.game, job.cache, route_cache_bytes),
        cut(job.layout, forces_tables, shares, has_background ? &matches : nullptr,
            has_background ? nullptr : &soft),
        tables(job.weights, job.layout, shares, soft, route_cache_bytes) {}

  double soft_cost(const Piece& piece, size_t n_rows) const {
    return has_background ? std::numeric_limits<double>::infinity() : soft.cost(piece, n_rows);
  }

  /// Leaves the piece's best cut in `cut`.
  bool prefers_tables(const Piece& piece, size_t n_rows) {
    const double cycles = cut.choose(piece, n_rows);
    return forces_tables ? std::isfinite(cycles) : cycles < soft_cost(piece, n_rows);
  }

  bool has_background, forces_tables;
  SoftAlgorithm soft;
  MatchAlgorithm matches;
  LeafShares shares;
  TableCut cut;
  TableAlgorithm tables;
};

}  // namespace vecshap
