#include <doctest/doctest.h>

#include "support/forest.hpp"
#include "support/handles.hpp"
#include "support/results.hpp"

using namespace vecshap;
using doctest::Contains;

TEST_SUITE_BEGIN("additivity");

namespace {

constexpr ForestShape kShape{6, 6, 5, 0.15, 3, 2, 2, true};

Request checking(AdditivityCheck check = {}) {
  Request request;
  request.additivity = check;
  return request;
}

}  // namespace

TEST_CASE_TEMPLATE("right values pass unchanged", Explainer, TreeExplainer, TreeEnumerator) {
  const Ensemble ensemble = random_forest(kShape).ensemble();
  const Rows rows = random_rows(kShape, 40), background = random_rows(kShape, 5, 2);
  Numbers targets(40 * 3);
  for (std::size_t i = 0; i < targets.size(); ++i) targets[i] = i % 2;
  int n_other_calls = 0;
  Request plain, checked = checking();
  plain.targets = checked.targets = targets.data();
  checked.meanwhile = [&] { ++n_other_calls; };
  for (const Output output : {Output::raw, Output::response, Output::loss}) {
    const Explainer explainer(ensemble, against(background.view(), output));
    CHECK(values_of(explainer, rows.view(), checked) == values_of(explainer, rows.view(), plain));
  }
  const Explainer explainer(ensemble);
  CHECK(interactions_of(explainer, rows.view(), checked) ==
        interactions_of(explainer, rows.view()));
  CHECK(n_other_calls == 4);
}

TEST_CASE_TEMPLATE("a wrong total is refused", Explainer, TreeExplainer, TreeEnumerator) {
  const Explainer explainer(random_forest(kShape).ensemble());
  const Rows rows = random_rows(kShape, 3);
  Numbers expected = explainer.expected_value();
  expected.back() += 1e-6;
  Request request = checking({expected.data(), 70});
  CHECK_THROWS_WITH_AS(values_of(explainer, rows.view(), request), Contains("row 70"), NotAdditive);
  CHECK_THROWS_AS(interactions_of(explainer, rows.view(), request), NotAdditive);
  request.index = Index::banzhaf;
  CHECK_NOTHROW(values_of(explainer, rows.view(), request));
}

TEST_CASE("a checking C explainer reports an output that overflows") {
  Forest forest = chain(1, 1, 0.5);
  forest.traits.link = Link::exp;
  forest.traits.link_scale = 1000;
  const vecshap_trees trees = forest.for_c();
  const Rows rows{2, 1, {0, 1}}, zero{1, 1, {0}};
  const vecshap_background background{zero.for_c(), nullptr, 0};
  const vecshap_setup setup{&background, nullptr, 0, VECSHAP_OUTPUT_RESPONSE, false};
  OwnedEnsemble ensemble;
  OwnedExplainer plain, checked;
  REQUIRE(vecshap_ensemble_from_trees(&trees, &ensemble) == VECSHAP_OK);
  REQUIRE(vecshap_explainer_create(ensemble, &setup, nullptr, &plain) == VECSHAP_OK);
  REQUIRE(vecshap_explainer_with_additivity_check(plain, &checked) == VECSHAP_OK);
  const vecshap_rows given = rows.for_c();
  double out[2];
  CHECK(vecshap_values(checked, &background.rows, nullptr, out, 1) == VECSHAP_OK);
  CHECK(vecshap_values(checked, &given, nullptr, out, 2) == VECSHAP_NOT_ADDITIVE);
  CHECK(doctest::String(vecshap_last_error()) == Contains("row 1 miss the model's output, inf"));
  CHECK(vecshap_values(plain, &given, nullptr, out, 2) == VECSHAP_OK);
}
