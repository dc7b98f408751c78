#include <cstdio>
#include <cstdlib>

#include "support.hpp"
#include "support/results.hpp"

using namespace vecshap;

namespace {

void check_raw(const Ensemble& ensemble, const GameSetup& setup, const Rows& rows) {
  // The floor allows for numbers so small that they have lost digits.
  const double tolerance = 1e-12 * ensemble.output_bound() + 1e-300;
  const TreeExplainer explainer(ensemble, setup);
  const Numbers values = values_of(explainer, rows.view()), base = explainer.expected_value();
  Numbers totals;
  for (size_t row = 0, cell = 0; row < rows.n_rows; ++row) {
    totals.insert(totals.end(), base.begin(), base.end());
    for (size_t i = 0; i < rows.n_columns * base.size(); ++i)
      totals[row * base.size() + i % base.size()] += values[cell++];
  }
  expect(largest_error(totals.data(), predictions_of(ensemble, rows.view())) <= tolerance,
         "the values add up to the prediction");
  if (rows.n_columns > 9) return;
  const TreeEnumerator enumerator(ensemble, setup);
  const MatrixView first = MatrixView::row_major(rows[0], 1, rows.n_columns);
  expect(largest_error(values.data(), values_of(enumerator, first)) <= tolerance,
         "the values are those of enumeration");
  expect(largest_error(interactions_of(explainer, rows.view()).data(),
                       interactions_of(enumerator, first)) <= tolerance,
         "the interactions are those of enumeration");
}

/// A model may lack covers, rounds or a link, and its margins may be past softmax's limit.
template <typename Call>
void unless_refused(Call&& call) {
  try {
    call();
  } catch (const InvalidModel&) {
  } catch (const InvalidInput&) {
  } catch (const TooLarge&) {
  }
}

}  // namespace

void expect(bool holds, const char* what) {
  if (holds) return;
  std::fprintf(stderr, "It does not hold that %s.\n", what);
  std::abort();
}

void exercise(const Ensemble& ensemble, unsigned choices) {
  const std::string bytes = ensemble.to_bytes();
  expect(Ensemble::from_bytes(bytes).to_bytes() == bytes, "saving again gives the same bytes");
  const int n_columns = static_cast<int>(ensemble.traits().n_columns);
  if (n_columns * ensemble.n_outputs() > 1000) return;  // The rows themselves would be large.

  constexpr size_t kRowCounts[] = {1, 2, 20, 300};
  const ForestShape shape{n_columns, 0, 0, 0, 1, 1, 1};
  const Rows rows = random_rows(shape, kRowCounts[choices % 4], choices),
             background = random_rows(shape, 1 + choices / 4 % 4, choices + 1);
  check_raw(ensemble, against(background.view()), rows);
  unless_refused([&] { check_raw(ensemble, {}, rows); });
  const MatrixView few = background.view();
  unless_refused([&] { values_of(TreeExplainer(ensemble, against(few, Output::response)), few); });
  unless_refused(
      [&] { check_raw(ensemble.first_rounds(1).with_covers_from({rows.view()}), {}, background); });
}
