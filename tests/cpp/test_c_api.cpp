#include <doctest/doctest.h>

#include <cstdlib>
#include <string>
#include <thread>

#include "support/forest.hpp"
#include "support/handles.hpp"
#include "support/results.hpp"

using namespace vecshap;
using std::size_t;

TEST_SUITE_BEGIN("c_api");

namespace {

constexpr ForestShape kShape{6, 6, 5, 0.15, 3, 2, 2, true};

void succeeds(vecshap_status status) {
  REQUIRE_MESSAGE(status == VECSHAP_OK, std::string(vecshap_last_error()));
}

void fails(vecshap_status status, const char* cause,
           vecshap_status expected = VECSHAP_INVALID_INPUT) {
  CHECK(doctest::String(vecshap_last_error()) == doctest::Contains(cause));
  CHECK(status == expected);
}

struct Handles {
  Handles() {
    succeeds(vecshap_ensemble_from_trees(&trees, &ensemble));
    succeeds(vecshap_explainer_create(ensemble, nullptr, nullptr, &explainer));
  }

  vecshap_status explain(const vecshap_rows& given, const vecshap_request* request = nullptr) {
    return vecshap_values(explainer, &given, request, out.data(), out.size());
  }

  const Forest forest = random_forest(kShape);
  const Ensemble in_cpp = forest.ensemble();
  const Rows rows = random_rows(kShape, 10), others = random_rows(kShape, 4, 2);
  const Numbers weights{1, 0, 2, 3}, expected = values_of(TreeExplainer(in_cpp), rows.view());
  vecshap_trees trees = forest.for_c();
  vecshap_rows dense = rows.for_c();
  vecshap_background background{others.for_c(), weights.data(), weights.size()};
  OwnedEnsemble ensemble;
  OwnedExplainer explainer;
  Numbers out = Numbers(10 * 6 * 3, NAN);
};

std::string bytes_of(const vecshap_ensemble* ensemble) {
  void* bytes;
  size_t size;
  succeeds(vecshap_ensemble_to_bytes(ensemble, &bytes, &size));
  const std::string copy(static_cast<char*>(bytes), size);
  std::free(bytes);
  return copy;
}

}  // namespace

TEST_CASE("the build is described") {
  vecshap_build_info info;
  succeeds(vecshap_get_build_info(&info));
  CHECK(info.isa == build_info().isa);
  CHECK(info.openmp == build_info().openmp);
  CHECK(info.n_threads == build_info().n_threads);
}

TEST_CASE_FIXTURE(Handles, "ensembles are those of the C++ interface") {
  CHECK(bytes_of(ensemble) == in_cpp.to_bytes());
  const std::string bytes = in_cpp.with_metadata("{}").to_bytes();
  OwnedEnsemble loaded, shorter, recounted;
  succeeds(vecshap_ensemble_from_bytes(bytes.data(), bytes.size(), &loaded));
  vecshap_ensemble_info info;
  succeeds(vecshap_ensemble_get_info(loaded, &info));
  CHECK(std::vector{info.n_columns, info.n_outputs, info.n_trees, info.n_rounds} ==
        std::vector<size_t>{6, 3, 6, 6});
  CHECK(info.link == VECSHAP_LINK_LOGISTIC);
  CHECK(std::string(info.metadata) == "{}");

  Numbers raw(10 * 3);
  succeeds(vecshap_predict(loaded, &dense, nullptr, raw.data(), raw.size()));
  CHECK(raw == predictions_of(in_cpp, rows.view()));
  succeeds(vecshap_ensemble_first_rounds(ensemble, 2, &shorter));
  CHECK(bytes_of(shorter) == in_cpp.first_rounds(2).to_bytes());
  succeeds(vecshap_ensemble_with_covers_from(ensemble, &background, nullptr, &recounted));
  CHECK(bytes_of(recounted) == in_cpp.with_covers_from({others.view(), weights.data()}).to_bytes());
}

TEST_CASE_FIXTURE(Handles, "every layout of rows gives the same values") {
  const auto check_same = [&](const vecshap_rows& given) {
    out.assign(out.size(), NAN);
    succeeds(explain(given));
    CHECK(out == expected);
  };
  check_same(dense);
  std::vector<float> backwards(10 * 6);  // By column, and the last row first.
  for (size_t i = 0; i < backwards.size(); ++i) backwards[i] = rows[9 - i % 10][i / 10];
  check_same({nullptr, &backwards[9], 10, 6, -1, 10, nullptr, nullptr, 0, 0});
  for (const int absent : {VECSHAP_ABSENT_IS_ZERO, VECSHAP_ABSENT_IS_MISSING}) {
    const SparseRows sparse(rows, absent == VECSHAP_ABSENT_IS_ZERO ? 0 : NAN);
    check_same({sparse.values.data(), nullptr, 10, 6, 0, 0, sparse.row_offsets.data(),
                sparse.columns.data(), sparse.values.size(), absent});
  }
}

TEST_CASE_FIXTURE(Handles, "a setup and a request reach either method") {
  const std::vector<int32_t> players{0, 1, 1, 2, 0, 2};
  const Numbers targets(10 * 3, 1);
  GameSetup game{players, Background{others.view(), weights.data()}, Output::loss};
  Request wanted;
  wanted.targets = targets.data();
  vecshap_setup setup{&background, players.data(), players.size(), VECSHAP_OUTPUT_LOSS, false};
  vecshap_request request{VECSHAP_INDEX_SHAPLEY, targets.data(), targets.size(), {}};
  OwnedExplainer rescaling, enumerating;
  succeeds(vecshap_explainer_create(ensemble, &setup, nullptr, &rescaling));
  Numbers values(10 * 3 * 3), matrices(10 * 3 * 3 * 3), base(3);
  succeeds(vecshap_values(rescaling, &dense, &request, values.data(), values.size()));
  CHECK(values == values_of(TreeExplainer(in_cpp, game), rows.view(), wanted));

  setup.enumerate = true;
  request.index = VECSHAP_INDEX_BANZHAF;
  wanted.index = Index::banzhaf;
  succeeds(vecshap_explainer_create(ensemble, &setup, nullptr, &enumerating));
  succeeds(vecshap_interactions(enumerating, &dense, &request, matrices.data(), matrices.size()));
  CHECK(matrices == interactions_of(TreeEnumerator(in_cpp, game), rows.view(), wanted));
  fails(vecshap_pair_interactions(enumerating, &dense, nullptr, 0, nullptr, nullptr, 0), "whole");
  request.n_targets = 3;
  succeeds(vecshap_expected_value(enumerating, &request, base.data(), base.size()));
  CHECK(base == TreeEnumerator(in_cpp, game).expected_value(targets.data()));
}

TEST_CASE_FIXTURE(Handles, "chosen pairs are those of the C++ interface") {
  const int32_t pairs[] = {0, 1, 4, 4};
  Numbers found(10 * 2 * 3), wanted(found.size());
  succeeds(
      vecshap_pair_interactions(explainer, &dense, pairs, 2, nullptr, found.data(), found.size()));
  TreeExplainer(in_cpp).pair_interactions(rows.view(), std::vector<PlayerPair>{{0, 1}, {4, 4}},
                                          wanted.data());
  CHECK(found == wanted);
}

TEST_CASE_FIXTURE(Handles, "single-precision results are close to the double ones") {
  const double tolerance = kFloatTolerance * in_cpp.output_bound();
  const Numbers matrices = interactions_of(TreeExplainer(in_cpp), rows.view());
  std::vector<float> found(matrices.size());
  succeeds(vecshap_values_f32(explainer, &dense, nullptr, found.data(), expected.size()));
  CHECK(largest_error(found.data(), expected) <= tolerance);
  succeeds(vecshap_interactions_f32(explainer, &dense, nullptr, found.data(), found.size()));
  CHECK(largest_error(found.data(), matrices) <= tolerance);
  const int32_t pair[] = {0, 1};
  succeeds(
      vecshap_pair_interactions_f32(explainer, &dense, pair, 1, nullptr, found.data(), 10 * 3));
  CHECK(largest_error(found.data(), {&matrices[3], &matrices[6]}) <= tolerance);
}

TEST_CASE("a payoff table is solved") {
  const double payoffs[] = {0, 1, 2, 7};
  vecshap_payoffs table{payoffs, 4, 2, 0, 0};
  Numbers values(2), matrix(4);
  succeeds(vecshap_game_values(&table, nullptr, values.data(), 2));
  succeeds(vecshap_game_interactions(&table, nullptr, matrix.data(), 4));
  CHECK(largest_error(values.data(), {3, 4}) <= 1e-14);
  CHECK(largest_error(matrix.data(), {1, 2, 2, 2}) <= 1e-14);
  table.n_players = 3;
  fails(vecshap_game_values(&table, nullptr, values.data(), 2), "payoffs has 4 entries");
  table.n_players = 64;
  fails(vecshap_game_values(&table, nullptr, values.data(), 2), "25", VECSHAP_TOO_LARGE);
}

TEST_CASE_FIXTURE(Handles, "null pointers are named") {
  OwnedEnsemble made;
  fails(vecshap_ensemble_load(nullptr, &made), "vecshap_ensemble_load: path is null");
  fails(vecshap_ensemble_from_trees(&trees, nullptr), "made is null");
  fails(vecshap_ensemble_from_bytes(nullptr, 8, &made), "bytes is null");
  fails(vecshap_ensemble_save(nullptr, "unused"), "ensemble is null");
  fails(vecshap_explainer_get_info(explainer, nullptr), "info is null");
  fails(vecshap_values(nullptr, &dense, nullptr, out.data(), out.size()), "explainer is null");
  fails(vecshap_values(explainer, nullptr, nullptr, out.data(), out.size()), "rows is null");
  fails(vecshap_values(explainer, &dense, nullptr, nullptr, out.size()), "out is null");
  trees.threshold = nullptr;
  fails(vecshap_ensemble_from_trees(&trees, &made), "threshold is null");
  dense.doubles = nullptr;
  fails(explain(dense), "neither doubles nor floats");
  dense.n_rows = 0;
  succeeds(vecshap_values(explainer, &dense, nullptr, nullptr, 0));
}

TEST_CASE_FIXTURE(Handles, "wrong sizes and choices are named") {
  fails(vecshap_interactions(explainer, &dense, nullptr, out.data(), out.size()),
        "out has 180 entries, but should have 10 x 6 x 6 x 3");
  vecshap_request request{2, nullptr, 0, {}};
  fails(explain(dense, &request), "index is 2");
  request = {0, weights.data(), 4, {}};
  fails(explain(dense, &request), "targets has 4 entries, but should have 10 x 3");
  OwnedExplainer made;
  const vecshap_setup setup{&background, nullptr, 0, 0, false};
  background.n_weights = 3;
  fails(vecshap_explainer_create(ensemble, &setup, nullptr, &made), "weights has 3 entries");

  const SparseRows sparse(rows, 0);
  vecshap_rows given = dense;
  given.column_stride = 10;
  fails(explain(given), "set both or neither");
  given = dense;
  given.n_columns = 5;
  fails(explain(given), "the rows have 5 columns");
  given.n_rows = SIZE_MAX / 2;
  fails(explain(given), "no memory can hold", VECSHAP_TOO_LARGE);
  given = dense;
  given.row_offsets = sparse.row_offsets.data();
  fails(explain(given), "need `absent`");
  given.absent = VECSHAP_ABSENT_IS_ZERO;
  fails(explain(given), "but n_entries is 0");
}

TEST_CASE_FIXTURE(Handles, "a failure has a status, a null handle and a message for its thread") {
  vecshap_ensemble* made = ensemble;
  fails(vecshap_ensemble_load("no/such/file", &made), "no/such/file", VECSHAP_SYSTEM_ERROR);
  CHECK(made == nullptr);
  const vecshap_status status = vecshap_ensemble_from_bytes("text", 4, &made);
  std::thread([] { fails(vecshap_get_build_info(nullptr), "info is null"); }).join();
  fails(status, "not a saved vecshap model", VECSHAP_INVALID_MODEL);
}

TEST_CASE_FIXTURE(Handles, "the progress function gets its context, and can cancel") {
  const Rows many = random_rows(kShape, 30'000);
  const vecshap_background large{many.for_c(), nullptr, 0};
  const vecshap_setup setup{&large, nullptr, 0, VECSHAP_OUTPUT_RESPONSE, false};
  OwnedExplainer slow;
  succeeds(vecshap_explainer_create(ensemble, &setup, nullptr, &slow));
  int n_reports = 0;
  vecshap_request request{};
  request.run = {2, [](double, void* count) { return ++*static_cast<int*>(count) < 2; },
                 &n_reports};
  out.resize(many.cells.size() * 3);
  fails(vecshap_values(slow, &large.rows, &request, out.data(), out.size()), "cancelled",
        VECSHAP_CANCELLED);
  CHECK(n_reports == 2);
}
