#include <doctest/doctest.h>

#include <future>
#include <thread>

#include "support/forest.hpp"
#include "support/results.hpp"

using namespace vecshap;
using std::size_t;

TEST_SUITE_BEGIN("running");

namespace {

constexpr ForestShape kShape{8, 30, 6, 0.1, 2, 1, 2};

Request on_threads(int n_threads) {
  Request request;
  request.run.n_threads = n_threads;
  return request;
}

/// `call(request)` takes far longer than the 40 ms until the first report.
template <typename Call>
void check_stops(Call&& call) {
  struct Mine {};
  for (const int n_threads : {1, 3}) {
    Request request = on_threads(n_threads);
    request.run.on_progress = [caller = std::this_thread::get_id()](double fraction) {
      CHECK((std::this_thread::get_id() == caller));
      CHECK((fraction >= 0 && fraction < 1));
      return false;
    };
    CHECK_THROWS_AS(call(request), Cancelled);
    request.run.on_progress = [](double) -> bool { throw Mine(); };
    CHECK_THROWS_AS(call(request), Mine);
  }
}

}  // namespace

TEST_CASE("eight threads that share a new explainer get the serial results") {
  const Ensemble ensemble = random_forest(kShape).ensemble();
  const Rows rows = random_rows(kShape, 1500), background = random_rows(kShape, 50, 2);
  const auto job = [&](const TreeExplainer& explainer, int i) {
    MatrixView view = rows.view();
    if (i % 4 < 2) view.n_rows = 1 + i;
    Request request = on_threads(1 + i % 3);
    request.index = i < 4 ? Index::shapley : Index::banzhaf;
    return i % 2 ? values_of(explainer, view, request) : interactions_of(explainer, view, request);
  };
  for (const GameSetup& setup : {GameSetup{}, against(background.view())}) {
    const TreeExplainer shared(ensemble, setup), alone(ensemble, setup);
    std::promise<void> start;
    const std::shared_future<void> started = start.get_future();
    std::vector<std::future<Numbers>> results;
    for (int i = 0; i < 8; ++i)
      results.push_back(std::async(std::launch::async, [&, started, i] {
        started.wait();
        return job(shared, i);
      }));
    start.set_value();
    for (int i = 0; i < 8; ++i) CHECK(results[i].get() == job(alone, i));
  }
}

TEST_CASE("the number of threads changes no bit") {
  const TreeExplainer explainer(random_forest(kShape).ensemble());
  for (const size_t n_rows : {40, 5000}) {
    const Rows rows = random_rows(kShape, n_rows);
    CHECK(values_of(explainer, rows.view(), on_threads(1)) ==
          values_of(explainer, rows.view(), on_threads(4)));
  }
}

TEST_CASE("an explainer outlives its ensemble, its trees and its background") {
  const Rows rows = random_rows(kShape, 10), background = random_rows(kShape, 20, 2);
  const Ensemble kept = random_forest(kShape).ensemble();
  const TreeExplainer orphan(random_forest(kShape).ensemble(),
                             against(random_rows(kShape, 20, 2).view()));
  CHECK(values_of(orphan, rows.view()) ==
        values_of(TreeExplainer(kept, against(background.view())), rows.view()));
}

TEST_CASE("a cancelled call leaves the explainer as it was") {
  const ForestShape shape{20, 100, 10, 0.1};
  const Ensemble ensemble = random_forest(shape).ensemble();
  const Rows many = random_rows(shape, 100'000), few = random_rows(shape, 2),
             background = random_rows(shape, 100, 2);
  Numbers out(many.cells.size());
  for (const GameSetup& setup :
       {GameSetup{}, against(background.view()), against(background.view(), Output::response)}) {
    const TreeExplainer explainer(ensemble, setup);
    check_stops(
        [&](const Request& request) { explainer.values(many.view(), out.data(), request); });
    CHECK(values_of(explainer, few.view()) ==
          values_of(TreeExplainer(ensemble, setup), few.view()));
  }
  const TreeEnumerator enumerator(ensemble);
  check_stops([&](const Request& request) { enumerator.values(many.view(), out.data(), request); });
}

TEST_CASE("other work runs once, on the calling thread") {
  const Ensemble ensemble = random_forest(kShape).ensemble();
  for (const size_t n_rows : {1, 500}) {
    const Rows rows = random_rows(kShape, n_rows);
    std::vector<std::thread::id> callers;
    Request request = on_threads(4);
    request.meanwhile = [&] { callers.push_back(std::this_thread::get_id()); };
    values_of(TreeExplainer(ensemble), rows.view(), request);
    values_of(TreeEnumerator(ensemble), rows.view(), request);
    CHECK((callers == std::vector(2, std::this_thread::get_id())));
  }
}

TEST_CASE("an exception in other work ends the call, and no thread waits for its share") {
  struct Mine {};
  Request request = on_threads(4);
  request.meanwhile = [] { throw Mine(); };
  const TreeExplainer explainer(random_forest(kShape).ensemble());
  CHECK_THROWS_AS(values_of(explainer, random_rows(kShape, 5000).view(), request), Mine);
}

TEST_CASE("a team that grows and shrinks, beside others that do, changes no bit") {
  const TreeExplainer explainer(random_forest(kShape).ensemble());
  const Rows rows = random_rows(kShape, 2000);
  const Numbers expected = values_of(explainer, rows.view(), on_threads(1));
  const auto vary = [&] {
    bool is_same = true;
    for (const int n_threads : {2, 6, 3, 3, 8})
      is_same &= values_of(explainer, rows.view(), on_threads(n_threads)) == expected;
    return is_same;
  };
  std::future<bool> other = std::async(std::launch::async, vary);
  CHECK(vary());
  CHECK(other.get());
}
