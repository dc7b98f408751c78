// The C interface to `TreeExplainer`, `TreeEnumerator` and payoff tables.
#include <algorithm>
#include <type_traits>
#include <variant>
#include <vector>

#include "arguments.hpp"
#include "status.hpp"
#include "vecshap/enumeration.hpp"
#include "vecshap/errors.hpp"
#include "vecshap/tree_explainer.hpp"

using namespace vecshap;
using namespace vecshap::c_api;

static_assert(VECSHAP_OUTPUT_LOSS == int(Output::loss));

struct vecshap_explainer {
  template <typename Solver>
  explicit vecshap_explainer(const Solver& solver)
      : solver(solver),
        n_players(solver.n_players()),
        n_outputs(solver.n_outputs()),
        n_raw_outputs(solver.ensemble().n_outputs()) {}

  std::variant<TreeExplainer, TreeEnumerator> solver;
  size_t n_players, n_outputs, n_raw_outputs;
  std::optional<AdditivityCheck> additivity;
};

namespace {

GameSetup game_of(const vecshap_setup& setup, const Ensemble& trees) {
  GameSetup game;
  if (setup.player_of_column || setup.n_columns) {
    check_array(setup.player_of_column, setup.n_columns, {size_t(trees.traits().n_columns)},
                "player_of_column");
    game.player_of_column = {setup.player_of_column, setup.n_columns};
  }
  if (setup.background) game.background = background_of(*setup.background);
  game.output = Output(checked_choice(setup.output, VECSHAP_OUTPUT_LOSS, "output"));
  return game;
}

/// The checked arguments of a call that explains rows.
struct Call {
  Call(const vecshap_explainer* explainer, const vecshap_rows* given_rows,
       const vecshap_request* given_request)
      : self(required(explainer, "explainer")),
        rows(view_of(required(given_rows, "rows"))),
        request(request_of(or_default(given_request), {rows.n_rows, self.n_raw_outputs})) {
    request.additivity = self.additivity;
  }

  const vecshap_explainer& self;
  const MatrixView rows;
  Request request;
};

const TreeExplainer& without_enumeration(const vecshap_explainer& self) {
  const auto* solver = std::get_if<TreeExplainer>(&self.solver);
  if (!solver)
    throw InvalidInput("an explainer that enumerates gives only doubles, and whole matrices");
  return *solver;
}

/// Calls `use` with the solver, if that can write `Real`.
template <typename Real, typename Use>
void with_solver(const vecshap_explainer& self, Use&& use) {
  if constexpr (std::is_same_v<Real, float>)
    use(without_enumeration(self));
  else
    std::visit(use, self.solver);
}

template <typename Real>
void write_values(const Call& call, Real* out, size_t n_out) {
  const vecshap_explainer& self = call.self;
  check_array(out, n_out, {call.rows.n_rows, self.n_players, self.n_outputs}, "out");
  with_solver<Real>(self, [&](const auto& solver) { solver.values(call.rows, out, call.request); });
}

template <typename Real>
void write_interactions(const Call& call, Real* out, size_t n_out) {
  const vecshap_explainer& self = call.self;
  check_array(out, n_out, {call.rows.n_rows, self.n_players, self.n_players, self.n_outputs},
              "out");
  with_solver<Real>(self,
                    [&](const auto& solver) { solver.interactions(call.rows, out, call.request); });
}

template <typename Real>
void write_pairs(const Call& call, const int32_t* pairs, size_t n_pairs, Real* out, size_t n_out) {
  const TreeExplainer& solver = without_enumeration(call.self);
  const Span<int32_t> players = span_of(pairs, {n_pairs, 2}, "pairs");
  check_array(out, n_out, {call.rows.n_rows, n_pairs, call.self.n_outputs}, "out");
  std::vector<PlayerPair> listed(n_pairs);
  for (size_t i = 0; i < n_pairs; ++i) listed[i] = {players[2 * i], players[2 * i + 1]};
  solver.pair_interactions(call.rows, listed, out, call.request);
}

PayoffTable table_of(const vecshap_payoffs& given) {
  check_enumerable(given.n_players);
  const PayoffTable table{given.payoffs, given.n_players, std::max<size_t>(given.n_games, 1),
                          std::max<size_t>(given.n_outputs, 1)};
  check_array(given.payoffs, given.n_payoffs,
              {table.n_games, size_t{1} << table.n_players, table.n_outputs}, "payoffs");
  return table;
}

}  // namespace

vecshap_status vecshap_explainer_create(const vecshap_ensemble* ensemble,
                                        const vecshap_setup* given_setup, const vecshap_run* run,
                                        vecshap_explainer** made) {
  return guarded(__func__, [&] {
    vecshap_explainer*& handle = cleared(made);
    const Ensemble& trees = required(ensemble, "ensemble").trees;
    const vecshap_setup setup = or_default(given_setup);
    const GameSetup game = game_of(setup, trees);
    const RunOptions options = options_of(or_default(run));
    handle = setup.enumerate ? new vecshap_explainer(TreeEnumerator(trees, game, options))
                             : new vecshap_explainer(TreeExplainer(trees, game, options));
  });
}

vecshap_status vecshap_explainer_with_additivity_check(const vecshap_explainer* explainer,
                                                       vecshap_explainer** made) {
  return guarded(__func__, [&] {
    vecshap_explainer*& handle = cleared(made);
    handle = new vecshap_explainer(required(explainer, "explainer"));
    handle->additivity.emplace();
  });
}

void vecshap_explainer_free(vecshap_explainer* explainer) { delete explainer; }

vecshap_status vecshap_explainer_get_info(const vecshap_explainer* explainer,
                                          vecshap_explainer_info* info) {
  return guarded(__func__, [&] {
    const vecshap_explainer& self = required(explainer, "explainer");
    required(info, "info") = {self.n_players, self.n_outputs};
  });
}

vecshap_status vecshap_expected_value(const vecshap_explainer* explainer,
                                      const vecshap_request* request, double* out, size_t n_out) {
  return guarded(__func__, [&] {
    const vecshap_explainer& self = required(explainer, "explainer");
    const double* targets = request_of(or_default(request), {self.n_raw_outputs}).targets;
    check_array(out, n_out, {self.n_outputs}, "out");
    const std::vector<double> expected =
        std::visit([&](const auto& solver) { return solver.expected_value(targets); }, self.solver);
    std::copy(expected.begin(), expected.end(), out);
  });
}

vecshap_status vecshap_values(const vecshap_explainer* explainer, const vecshap_rows* rows,
                              const vecshap_request* request, double* out, size_t n_out) {
  return guarded(__func__, [&] { write_values({explainer, rows, request}, out, n_out); });
}

vecshap_status vecshap_interactions(const vecshap_explainer* explainer, const vecshap_rows* rows,
                                    const vecshap_request* request, double* out, size_t n_out) {
  return guarded(__func__, [&] { write_interactions({explainer, rows, request}, out, n_out); });
}

vecshap_status vecshap_pair_interactions(const vecshap_explainer* explainer,
                                         const vecshap_rows* rows, const int32_t* pairs,
                                         size_t n_pairs, const vecshap_request* request,
                                         double* out, size_t n_out) {
  return guarded(__func__,
                 [&] { write_pairs({explainer, rows, request}, pairs, n_pairs, out, n_out); });
}

vecshap_status vecshap_values_f32(const vecshap_explainer* explainer, const vecshap_rows* rows,
                                  const vecshap_request* request, float* out, size_t n_out) {
  return guarded(__func__, [&] { write_values({explainer, rows, request}, out, n_out); });
}

vecshap_status vecshap_interactions_f32(const vecshap_explainer* explainer,
                                        const vecshap_rows* rows, const vecshap_request* request,
                                        float* out, size_t n_out) {
  return guarded(__func__, [&] { write_interactions({explainer, rows, request}, out, n_out); });
}

vecshap_status vecshap_pair_interactions_f32(const vecshap_explainer* explainer,
                                             const vecshap_rows* rows, const int32_t* pairs,
                                             size_t n_pairs, const vecshap_request* request,
                                             float* out, size_t n_out) {
  return guarded(__func__,
                 [&] { write_pairs({explainer, rows, request}, pairs, n_pairs, out, n_out); });
}

vecshap_status vecshap_game_values(const vecshap_payoffs* given, const vecshap_request* request,
                                   double* out, size_t n_out) {
  return guarded(__func__, [&] {
    const PayoffTable table = table_of(required(given, "table"));
    check_array(out, n_out, {table.n_games, table.n_players, table.n_outputs}, "out");
    game_values(table, out, request_of(or_default(request), {0}));
  });
}

vecshap_status vecshap_game_interactions(const vecshap_payoffs* given,
                                         const vecshap_request* request, double* out,
                                         size_t n_out) {
  return guarded(__func__, [&] {
    const PayoffTable table = table_of(required(given, "table"));
    check_array(out, n_out, {table.n_games, table.n_players, table.n_players, table.n_outputs},
                "out");
    game_interactions(table, out, request_of(or_default(request), {0}));
  });
}
