// The check that a row's values add up to the model's output.
#pragma once

#include <algorithm>
#include <vector>

#include "game/game.hpp"

namespace vecshap {

/// `raw` is [row][raw output], and `values` is [row][cell][output]. Throws `NotAdditive`.
template <typename Real>
void check_additivity(const Game& game, const Request& request, const std::vector<double>& raw,
                      const Real* values, size_t n_cells);

/// Calls `explain(request)`, which writes `out`, and checks the first rows if the request asks.
template <typename Real, typename Explain>
void explain_and_check(const Game& game, const MatrixView& rows, const Request& request,
                       const Real* out, size_t n_cells, Explain&& explain) {
  if (!request.additivity || request.index == Index::banzhaf) return explain(request);
  constexpr size_t kRowsChecked = 32;
  MatrixView checked = rows;
  checked.n_rows = std::min(rows.n_rows, kRowsChecked);
  std::vector<double> raw(checked.n_rows * game.ensemble.n_outputs());
  Request predicting = request;
  predicting.meanwhile = [&] {
    if (request.meanwhile) request.meanwhile();
    game.ensemble.predict(checked, raw.data(), {1, nullptr});
  };
  explain(predicting);
  check_additivity(game, request, raw, out, n_cells);
}

}  // namespace vecshap
