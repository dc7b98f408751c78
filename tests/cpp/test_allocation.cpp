// A program of its own, since it replaces `operator new`.
#include <doctest/doctest.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <new>

#include "support/forest.hpp"
#include "support/handles.hpp"
#include "support/results.hpp"

using namespace vecshap;
using std::size_t;

namespace {

std::atomic<long> n_made{0}, n_live{0}, failing{-1};

void* allocate(size_t size, size_t alignment) {
  void* memory;
  if (n_made++ == failing || ::posix_memalign(&memory, alignment, size)) throw std::bad_alloc();
  ++n_live;
  return memory;
}

void release(void* memory) {
  n_live -= memory != nullptr;
  std::free(memory);
}

/// Runs `call` with its allocation number `n` failing. Returns whether it made that many.
template <typename Call>
bool with_failure_at(long n, Call&& call) {
  const long at = failing = n_made + n;
  const vecshap_status status = call();
  failing = -1;
  const bool has_failed = n_made > at;
  REQUIRE((status == VECSHAP_OK || (has_failed && status == VECSHAP_OUT_OF_MEMORY)));
  return has_failed;
}

constexpr ForestShape kShape{5, 3, 4, 0.1, 2, 1, 1};

struct Model {
  Model() { REQUIRE(vecshap_ensemble_from_trees(&trees, &ensemble) == VECSHAP_OK); }

  /// Fails each allocation of a new explainer's first call in turn, and then calls it again.
  template <typename Explain>
  void check_recovers(const vecshap_setup& setup, size_t n_rows, size_t row_size, Explain explain) {
    const Rows rows = random_rows(kShape, n_rows);
    const vecshap_rows given = rows.for_c();
    const vecshap_request request{0, nullptr, 0, {2, nullptr, nullptr}};
    Numbers expected(n_rows * row_size), out(expected.size());
    const auto run = [&](OwnedExplainer& explainer, Numbers& into) {
      const vecshap_status status =
          explainer ? VECSHAP_OK : vecshap_explainer_create(ensemble, &setup, nullptr, &explainer);
      return status ? status : explain(explainer, &given, &request, into.data(), into.size());
    };
    OwnedExplainer undisturbed;
    REQUIRE(run(undisturbed, expected) == VECSHAP_OK);
    const long n_live_before = n_live;
    for (long n = 0;; ++n) {
      OwnedExplainer explainer;
      if (!with_failure_at(n, [&] { return run(explainer, out); })) break;
      std::fill(out.begin(), out.end(), NAN);
      REQUIRE(run(explainer, out) == VECSHAP_OK);
      REQUIRE(out == expected);
    }
    const long n_leaked = n_live - n_live_before;
    CHECK(n_leaked == 0);
  }

  const Forest forest = random_forest(kShape);
  const vecshap_trees trees = forest.for_c();
  const Rows others = random_rows(kShape, 30, 2);
  const vecshap_background background{others.for_c(), nullptr, 0};
  OwnedEnsemble ensemble;
};

}  // namespace

void* operator new(size_t size) { return allocate(size, alignof(std::max_align_t)); }
void* operator new(size_t size, std::align_val_t to) { return allocate(size, size_t(to)); }
void* operator new(size_t size, const std::nothrow_t&) noexcept try {
  return operator new(size);
} catch (const std::bad_alloc&) {
  return nullptr;
}
void operator delete(void* memory) noexcept { release(memory); }
void operator delete(void* memory, size_t) noexcept { release(memory); }
void operator delete(void* memory, std::align_val_t) noexcept { release(memory); }
void operator delete(void* memory, size_t, std::align_val_t) noexcept { release(memory); }

TEST_CASE_FIXTURE(Model, "an explainer is usable after any allocation fails") {
  for (const size_t n_rows : {1, 1000}) {
    for (const vecshap_background* given : {decltype(&background){}, &background}) {
      const vecshap_setup setup{given, nullptr, 0, VECSHAP_OUTPUT_RAW, false};
      check_recovers(setup, n_rows, 5 * 2, vecshap_values);
      check_recovers(setup, n_rows, 5 * 5 * 2, vecshap_interactions);
    }
  }
  for (const bool enumerate : {false, true})
    check_recovers({&background, nullptr, 0, VECSHAP_OUTPUT_RESPONSE, enumerate}, 2, 5 * 2,
                   vecshap_values);
}

TEST_CASE_FIXTURE(Model, "loading reports any allocation that fails") {
  const std::string bytes = forest.ensemble().to_bytes();
  long n = 0;
  for (OwnedEnsemble loaded; !loaded; ++n)
    with_failure_at(n,
                    [&] { return vecshap_ensemble_from_bytes(&bytes[0], bytes.size(), &loaded); });
  CHECK(n > 1);
}

TEST_CASE_FIXTURE(Model, "100,000 calls keep no memory, and C allocates no more than C++") {
  const Rows row = random_rows(kShape, 1);
  const vecshap_rows given = row.for_c();
  const TreeExplainer in_cpp(forest.ensemble());
  OwnedExplainer explainer;
  REQUIRE(vecshap_explainer_create(ensemble, nullptr, nullptr, &explainer) == VECSHAP_OK);
  double out[5 * 2];
  const auto count = [](int n_calls, auto&& call) {
    const long before = n_made;
    for (int i = 0; i < n_calls; ++i) call();
    return n_made - before;
  };
  const auto from_c = [&] { vecshap_values(explainer, &given, nullptr, out, 5 * 2); };
  const auto from_cpp = [&] { in_cpp.values(row.view(), out); };
  count(10, from_c);  // The first calls fill caches.
  count(10, from_cpp);
  const long n_live_before = n_live, per_call = count(1, from_cpp), total = count(100'000, from_c);
  const long n_leaked = n_live - n_live_before;
  CHECK(n_leaked == 0);
  CHECK(total == 100'000 * per_call);
}
