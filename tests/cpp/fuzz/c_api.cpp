// Each array is as long as the call says, but pointers may be null and all else may be wrong.
#include <algorithm>

#include "support.hpp"
#include "support/handles.hpp"

namespace {

class Caller {
 public:
  explicit Caller(Input& input) : input_(input) {}

  void run() {
    const Forest forest = mutated_forest(input_, shape_);
    vecshap_trees trees = forest.for_c();
    maybe_null(trees.base_value, trees.tree_offsets, trees.tree_output, trees.tree_round,
               trees.left, trees.right, trees.column, trees.threshold, trees.value, trees.cover,
               trees.missing_left, trees.range_is_missing, trees.category_set, trees.set_offsets,
               trees.set_words);
    OwnedEnsemble ensemble;
    if (!succeeds(vecshap_ensemble_from_trees(&trees, &ensemble))) return;
    Table rows(*this, from(0, 3) ? from(0, 5) : 150), others(*this, from(0, 4));
    std::vector<double> out = numbers(rows.given.n_rows * shape_.n_outputs);
    succeeds(vecshap_predict(ensemble, &rows.given, nullptr, out.data(), out.size()));

    const std::vector<double> weights = numbers(from(0, 1) * others.given.n_rows);
    const std::vector<int32_t> players = indices(from(0, 1) * shape_.n_columns);
    const vecshap_background background{others.given, weights.data(), weights.size()};
    vecshap_setup setup{from(0, 1) ? &background : nullptr, players.data(), players.size(),
                        choice(2), input_.ConsumeBool()};
    maybe_null(setup.player_of_column);
    OwnedExplainer explainer;
    if (succeeds(vecshap_explainer_create(ensemble, &setup, nullptr, &explainer)))
      explain(explainer, rows.given);
    solve_table();
  }

 private:
  struct Table {
    Table(Caller& caller, size_t n_rows)
        : dense(random_rows(caller.shape_, n_rows, caller.from(0, 255))), sparse(dense, 0) {
      given = dense.for_c();
      if (caller.from(0, 1)) {
        if (caller.is_wrong()) sparse.columns = caller.indices(sparse.values.size());
        if (caller.is_wrong())
          sparse.row_offsets[caller.from(0, n_rows)] = caller.input_.ConsumeIntegral<int64_t>();
        given.doubles = sparse.values.data();
        given.row_offsets = sparse.row_offsets.data();
        given.columns = sparse.columns.data();
        given.n_entries = sparse.values.size();
        given.absent = caller.choice(2);
      }
      if (caller.is_wrong()) given.n_columns = caller.from(0, given.n_columns);
      caller.maybe_null(given.doubles, given.row_offsets, given.columns);
    }

    Rows dense;
    SparseRows sparse;
    vecshap_rows given;
  };

  void explain(const vecshap_explainer* explainer, const vecshap_rows& rows) {
    vecshap_explainer_info info;
    expect(vecshap_explainer_get_info(explainer, &info) == VECSHAP_OK, "a new handle is valid");
    if (info.n_players > 20) return;  // The output itself would be large.
    const std::vector<double> targets = numbers(from(0, 1) * rows.n_rows * shape_.n_outputs);
    vecshap_request request{choice(1), targets.data(), targets.size(), {choice(2), {}, {}}};
    maybe_null(request.targets);
    const size_t n_values = rows.n_rows * info.n_players * info.n_outputs;
    std::vector<double> out = numbers(info.n_outputs);
    succeeds(vecshap_expected_value(explainer, &request, out.data(), out.size()));
    out = numbers(n_values);
    succeeds(vecshap_values(explainer, &rows, &request, out.data(), out.size()));
    out = numbers(n_values * info.n_players);
    succeeds(vecshap_interactions(explainer, &rows, &request, out.data(), out.size()));
    const std::vector<int32_t> pairs = indices(2 * from(0, 3));
    out = numbers(rows.n_rows * (pairs.size() / 2) * info.n_outputs);
    succeeds(vecshap_pair_interactions(explainer, &rows, pairs.data(), pairs.size() / 2, &request,
                                       out.data(), out.size()));
  }

  void solve_table() {
    const size_t n = from(0, 6), n_games = from(1, 3), n_outputs = from(1, 3);
    const std::vector<double> payoffs = numbers(n_games * n_outputs << n);
    vecshap_payoffs table{payoffs.data(), payoffs.size(), n, n_games, n_outputs};
    for (size_t* count : {&table.n_players, &table.n_games, &table.n_outputs})
      if (is_wrong()) *count = input_.ConsumeIntegral<size_t>();
    std::vector<double> out = numbers(n_games * n * n_outputs);
    succeeds(vecshap_game_values(&table, nullptr, out.data(), out.size()));
    out = numbers(n_games * n * n * n_outputs);
    succeeds(vecshap_game_interactions(&table, nullptr, out.data(), out.size()));
  }

  static bool succeeds(vecshap_status status) {
    expect(status <= VECSHAP_TOO_LARGE, "a small job is done or refused");
    return status == VECSHAP_OK;
  }

  int from(int least, int most) { return input_.ConsumeIntegralInRange(least, most); }
  bool is_wrong() { return from(0, 31) == 1; }
  int choice(int last) { return is_wrong() ? input_.ConsumeIntegral<int>() : from(0, last); }
  size_t length(size_t right) { return is_wrong() ? from(0, right + 2) : right; }

  template <typename... Pointers>
  void maybe_null(Pointers&... pointers) {
    int chosen = from(0, 127) - 1;
    ((chosen-- == 0 ? void(pointers = nullptr) : void()), ...);
  }

  std::vector<double> numbers(size_t count) {
    std::vector<double> made(length(count), 1);
    if (!made.empty() && is_wrong()) made[from(0, made.size() - 1)] = awkward_number(input_);
    return made;
  }

  std::vector<int32_t> indices(size_t count) {
    std::vector<int32_t> made(count);
    std::generate(made.begin(), made.end(), [&] { return choice(shape_.n_columns - 1); });
    return made;
  }

  Input& input_;
  ForestShape shape_;
};

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  Input input(data, size);
  Caller(input).run();
  return 0;
}
