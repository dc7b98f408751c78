// The library picks its algorithm by the numbers of rows, so each case runs at several sizes.
#include <doctest/doctest.h>

#include <algorithm>
#include <cstdlib>
#include <set>
#include <type_traits>

#include "support/oracle.hpp"
#include "support/results.hpp"

using namespace vecshap;
using std::size_t;

TEST_SUITE_BEGIN("values");

namespace {

constexpr double kTolerance = 1e-12;  // Of the output's bound.

constexpr ForestShape kPlain{};
constexpr ForestShape kCategories{6, 6, 5, 0.15, 1, 1, 3, false};
constexpr ForestShape kSinglePrecision{6, 6, 5, 0.15, 3, 1, 2, true};
constexpr ForestShape kVectorLeaves{5, 4, 4, 0.15, 4, 3, 1, false};
constexpr ForestShape kDeep{8, 2, 14, 0.3};
constexpr ForestShape kShapes[] = {kPlain, kCategories, kSinglePrecision, kVectorLeaves, kDeep};

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

GameSetup setup_of(const Oracle& oracle) {
  GameSetup setup{oracle.player_of_column, {}, oracle.link ? Output::response : Output::raw};
  if (oracle.background)
    setup.background = {oracle.background->view(),
                        oracle.weights.empty() ? nullptr : oracle.weights.data()};
  return setup;
}

/// Brute force checks a few rows, and a call for part of the rows checks those between.
template <typename Explainer = TreeExplainer>
void check_against(const Oracle& oracle, const Rows& rows) {
  const Ensemble ensemble = oracle.forest.ensemble();
  const Explainer explainer(ensemble, setup_of(oracle));
  const double tolerance = kTolerance * ensemble.output_bound();
  Request request;
  request.index = oracle.banzhaf ? Index::banzhaf : Index::shapley;
  const Numbers values = values_of(explainer, rows.view(), request);
  const Numbers matrices = interactions_of(explainer, rows.view(), request);
  const auto check_from = [&](size_t row, const Numbers& all, const Numbers& expected) {
    CAPTURE(row);
    CHECK(largest_error(&all[row * all.size() / rows.n_rows], expected) <= tolerance);
  };
  for (const size_t row : std::set{rows.n_rows / 3, rows.n_rows - 1}) {
    check_from(row, values, oracle.values(rows[row]));
    check_from(row, matrices, oracle.interactions(rows[row]));
  }
  const size_t first = rows.n_rows / 2, count = std::min<size_t>(40, rows.n_rows - first);
  const MatrixView part = MatrixView::row_major(rows[first], count, rows.n_columns);
  check_from(first, values, values_of(explainer, part, request));
  check_from(first, matrices, interactions_of(explainer, part, request));
  if constexpr (std::is_same_v<Explainer, TreeExplainer>) {
    std::vector<float> singles(values.size(), NAN), pairs(matrices.size(), NAN);
    explainer.values(rows.view(), singles.data(), request);
    explainer.interactions(rows.view(), pairs.data(), request);
    CHECK(largest_error(singles.data(), values) <= kFloatTolerance * ensemble.output_bound());
    CHECK(largest_error(pairs.data(), matrices) <= kFloatTolerance * ensemble.output_bound());
  }
  CHECK(largest_error(oracle.payoffs(rows[0]).data(), explainer.expected_value()) <= tolerance);
}

/// Calls `check(shape, oracle)` for each kind of forest.
template <typename Check>
void for_each_forest(Check&& check) {
  for (size_t kind = 0; kind < std::size(kShapes); ++kind) {
    CAPTURE(kind);
    const Forest forest = random_forest(kShapes[kind], kind);
    check(kShapes[kind], Oracle(forest));
  }
}

/// Explainers that are made while this lives use the algorithm wherever it applies.
struct ForcedAlgorithm {
  explicit ForcedAlgorithm(const std::string& name) {
    ::setenv("VECSHAP_ALGORITHM", name.c_str(), 1);
  }
  ~ForcedAlgorithm() { ::unsetenv("VECSHAP_ALGORITHM"); }
};

const std::vector<std::string> kCoverAlgorithms{"soft", "soft_row", "levels", "tables"},
    kBackgroundAlgorithms{"tables", "matching"};

}  // namespace

TEST_CASE("the instruction set in use is the one asked for") {
  const char* forced = std::getenv("VECSHAP_ISA");
  CHECK(build_info().isa == (forced ? forced : build_info().available_isas[0]));
}

TEST_CASE("a prediction is the payoff of all players") {
  for_each_forest([](const ForestShape& shape, Oracle oracle) {
    oracle.player_of_column.assign(shape.n_columns, 0);
    const Rows rows = random_rows(shape, 300);
    const Numbers found = predictions_of(oracle.forest.ensemble(), rows.view());
    for (size_t row = 0; row < rows.n_rows; ++row) {
      const Numbers payoffs = oracle.payoffs(rows[row]);
      REQUIRE(largest_error(&found[row * shape.n_outputs],
                            {payoffs.begin() + shape.n_outputs, payoffs.end()}) <= kTolerance);
    }
  });
}

TEST_CASE("path-dependent values") {
  for_each_forest([](const ForestShape& shape, Oracle oracle) {
    for (const size_t n_rows : {1, 3, 7, 70, 4001}) {
      for (const bool banzhaf : {false, true}) {
        INFO(n_rows, " rows, Banzhaf ", banzhaf);
        oracle.banzhaf = banzhaf;
        check_against(oracle, random_rows(shape, n_rows));
      }
    }
  });
}

TEST_CASE("values against a background") {
  for_each_forest([](const ForestShape& shape, Oracle oracle) {
    for (const size_t n_others : {1, 7, 65}) {
      const Rows background = random_rows(shape, n_others, 2);
      oracle.background = &background;
      for (const size_t n_rows : {1, 3, 33, 2001}) {
        INFO(n_rows, " rows against ", n_others);
        oracle.banzhaf = n_others == 7 && n_rows > 1;
        check_against(oracle, random_rows(shape, n_rows));
      }
    }
  });
}

TEST_CASE("each algorithm gives the values when it is forced") {
  for_each_forest([](const ForestShape& shape, Oracle oracle) {
    const Rows background = random_rows(shape, 5, 2);
    for (const Rows* others : {static_cast<const Rows*>(nullptr), &background}) {
      oracle.background = others;
      for (const std::string& name : others ? kBackgroundAlgorithms : kCoverAlgorithms) {
        CAPTURE(name);
        const ForcedAlgorithm forced(name);
        for (const size_t n_rows : {1, 37}) check_against(oracle, random_rows(shape, n_rows));
      }
    }
  });
}

TEST_CASE("forcing takes effect, since each algorithm rounds in its own way") {
  const Ensemble ensemble = random_forest(kCategories).ensemble();
  const Rows background = random_rows(kCategories, 30, 2);
  for (const GameSetup& setup : {GameSetup{}, against(background.view())}) {
    const auto& names = setup.background ? kBackgroundAlgorithms : kCoverAlgorithms;
    for (const size_t n_rows : {2, 3000}) {
      std::set<Numbers> results;
      for (const std::string& name : names) {
        const ForcedAlgorithm forced(name);
        results.insert(
            values_of(TreeExplainer(ensemble, setup), random_rows(kCategories, n_rows).view()));
      }
      CHECK(results.size() == names.size());
    }
  }
  const ForcedAlgorithm unknown("quick");
  CHECK_THROWS_WITH_AS(TreeExplainer{ensemble}, doctest::Contains("\"quick\", but must be soft"),
                       InvalidInput);
}

TEST_CASE("every row of a large background counts") {
  const ForestShape shape{3, 2, 4, 0.1, 1, 1, 1};
  const Forest forest = random_forest(shape);
  const Rows equal = random_rows(shape, 5000, 2), background = random_rows(shape, 33'000, 2);
  Oracle oracle(forest);
  oracle.background = &equal;
  for (const size_t n_rows : {1, 7, 3000}) check_against(oracle, random_rows(shape, n_rows));
  oracle.background = &background;
  for (size_t row = 0; row < background.n_rows; ++row) oracle.weights.push_back(row % 4);
  for (const size_t n_rows : {1, 3000}) check_against(oracle, random_rows(shape, n_rows));
}

TEST_CASE("a group of columns is one player") {
  const Forest forest = random_forest(kCategories);
  const Rows background = random_rows(kCategories, 20, 2);
  Oracle oracle(forest);
  oracle.player_of_column = {3, 0, 3, 1, 0, 3};  // Player 2 has no column.
  for (const Rows* others : {static_cast<const Rows*>(nullptr), &background}) {
    oracle.background = others;
    for (const size_t n_rows : {1, 3000}) check_against(oracle, random_rows(kCategories, n_rows));
  }
}

TEST_CASE("enumeration gives the true values, behind a link too") {
  for_each_forest([](const ForestShape& shape, Oracle oracle) {
    const Rows rows = random_rows(shape, 4), background = random_rows(shape, 5, 2);
    check_against<TreeEnumerator>(oracle, rows);
    oracle.background = &background;
    check_against<TreeEnumerator>(oracle, rows);
    oracle.link = sigmoid;
    check_against<TreeEnumerator>(oracle, rows);
  });
}

TEST_CASE("behind a link, each background row's values are scaled by its secant") {
  const Forest forest = random_forest(kCategories);
  const Rows rows = random_rows(kCategories, 150), background = random_rows(kCategories, 70, 2);
  const TreeExplainer explainer(forest.ensemble(), against(background.view(), Output::response));
  const double* row = rows[rows.n_rows - 1];
  Numbers expected(rows.n_columns);
  Oracle oracle(forest);
  for (size_t i = 0; i < background.n_rows; ++i) {
    const Rows other{1, rows.n_columns, {background[i], background[i] + rows.n_columns}};
    oracle.background = &other;
    const Numbers payoffs = oracle.payoffs(row), raw = oracle.values(row);
    const double from = payoffs.front(), to = payoffs.back();
    for (size_t j = 0; j < raw.size(); ++j)
      expected[j] += raw[j] * (sigmoid(to) - sigmoid(from)) / (to - from) / background.n_rows;
  }
  const Numbers found = values_of(explainer, rows.view());
  CHECK(largest_error(&found[found.size() - expected.size()], expected) <= kTolerance);
}

TEST_CASE("chosen pairs are cells of the matrix") {
  const TreeExplainer explainer(random_forest(kPlain).ensemble());
  const std::vector<PlayerPair> pairs{{4, 1}, {2, 2}, {0, 5}, {4, 1}};
  for (const size_t n_rows : {1, 2000}) {
    const Rows rows = random_rows(kPlain, n_rows);
    const Numbers matrices = interactions_of(explainer, rows.view());
    Numbers found(n_rows * pairs.size(), NAN), expected;
    explainer.pair_interactions(rows.view(), pairs, found.data());
    for (size_t row = 0; row < n_rows; ++row)
      for (const auto& [a, b] : pairs) expected.push_back(matrices[(row * 6 + a) * 6 + b]);
    CHECK(largest_error(found.data(), expected) <= kTolerance);
  }
}

TEST_CASE("a payoff table gives the values of its game") {
  const Forest forest = random_forest(kVectorLeaves);
  const Rows rows = random_rows(kVectorLeaves, 1);
  const Oracle oracle(forest);
  const Numbers payoffs = oracle.payoffs(rows[0]);
  const PayoffTable table{payoffs.data(), 5, 1, 4};
  Numbers values(5 * 4, NAN), matrix(5 * 5 * 4, NAN);
  game_values(table, values.data());
  game_interactions(table, matrix.data());
  CHECK(largest_error(values.data(), oracle.values(rows[0])) <= kTolerance);
  CHECK(largest_error(matrix.data(), oracle.interactions(rows[0])) <= kTolerance);
}

TEST_CASE("a chain 100,000 splits deep") {
  const Forest forest = chain(100'000, 3, 1e-5);
  const Rows rows{2, 3, {1, 0, 1, 1, 1, 1}}, background{2, 3, {1, 1, 0, 0, 1, 1}};
  Oracle oracle(forest);
  for (const Rows* others : {static_cast<const Rows*>(nullptr), &background}) {
    oracle.background = others;
    const Numbers found =
        values_of(TreeExplainer(forest.ensemble(), setup_of(oracle)), rows.view());
    for (const size_t row : {0, 1})
      CHECK(largest_error(&found[3 * row], oracle.values(rows[row])) <= kTolerance);
  }
}

TEST_CASE("hundreds of like players on one path share alike") {
  for (const size_t n : {40, 70, 300}) {
    const Ensemble ensemble = chain(n, n, 0.01).ensemble();
    for (const size_t n_rows : {1, 100}) {
      const Rows rows{n_rows, n, Numbers(n_rows * n, 1)}, zeros{1, n, Numbers(n, 0)};
      const Numbers by_cover = values_of(TreeExplainer(ensemble), rows.view());
      CHECK(largest_error(by_cover.data(), Numbers(n_rows * n, (1 - std::pow(0.99, n)) / n)) <=
            kTolerance);
      const Numbers from_zeros =
          values_of(TreeExplainer(ensemble, against(zeros.view())), rows.view());
      CHECK(largest_error(from_zeros.data(), Numbers(n_rows * n, 1.0 / n)) <= kTolerance);
    }
  }
}
