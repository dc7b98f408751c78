#include <doctest/doctest.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <future>
#include <system_error>

#include "support/forest.hpp"
#include "support/results.hpp"

using namespace vecshap;
using doctest::Contains;
namespace fs = std::filesystem;

TEST_SUITE_BEGIN("ensemble");

namespace {

constexpr ForestShape kShape{6, 6, 5, 0.15, 3, 2, 2, true};

struct SavedModel {
  SavedModel() {
    std::string pattern = fs::temp_directory_path() / "vecshap-XXXXXX";
    REQUIRE(::mkdtemp(pattern.data()));
    folder = pattern;
    path = folder / "model";
    old.save(path);
  }
  ~SavedModel() { fs::remove_all(folder); }

  /// Saves `newer` in a child process whose files cannot pass 1,000 bytes. Returns how it ended.
  int save_with_little_room(void (*when_full)(int)) const {
    const pid_t child = ::fork();
    if (child == 0) {
      const rlimit limit{1000, 1000};
      ::setrlimit(RLIMIT_FSIZE, &limit);
      std::signal(SIGXFSZ, when_full);
      try {
        newer.save(path);
      } catch (const std::system_error& error) {
        ::_exit(error.code().value());
      }
      ::_exit(0);
    }
    int status = 0;
    ::waitpid(child, &status, 0);
    return status;
  }

  const Ensemble old = random_forest(kShape, 1).ensemble(),
                 newer = random_forest(kShape, 2).ensemble();
  fs::path folder, path;
};

}  // namespace

TEST_CASE("faults in the arrays are named") {
  Forest forest = random_forest(kShape);
  const auto check_refused = [&](const char* cause) {
    CHECK_THROWS_WITH_AS(forest.ensemble(), Contains(cause), InvalidModel);
    forest = random_forest(kShape);
  };
  forest.left[0] = 0;
  check_refused("tree 0, node 0: child 0 is reached twice");
  forest.column[0] = 40;
  check_refused("tree 0, node 0: column 40, but the model has 6");
  forest.cover[1] = -1;
  check_refused("tree 0, node 1: its cover is -1");
  forest.right.pop_back();
  check_refused("right has");
  forest.traits.n_columns = (1 << 24) + 1;
  check_refused("from 0 to 16777216");
  forest.base_value.resize((1 << 20) + 1);
  check_refused("1048577 outputs, and the limit is 1048576");
}

TEST_CASE("fields of node records are read in place, and leaves are scaled") {
  struct Record {
    double threshold;
    std::int32_t left;
  };
  Forest forest = random_forest(kShape);
  const Forest original = forest;
  std::vector<Record> records;
  for (std::size_t i = 0; i < forest.left.size(); ++i) records.push_back({0, forest.left[i]});
  std::vector<const char*> starts;
  for (std::size_t tree = 0; tree < forest.tree_output.size(); ++tree)
    starts.push_back(reinterpret_cast<const char*>(&records[forest.tree_offsets[tree]].left));
  TreeArrays arrays = original.arrays();
  arrays.left.data = nullptr;
  arrays.left.tree_starts = starts.data();
  arrays.left.stride = sizeof(Record);
  arrays.leaf_scale = 3;
  for (double& value : forest.value) value *= 3;
  CHECK(Ensemble(arrays).to_bytes() == forest.ensemble().to_bytes());
}

TEST_CASE("too many nodes are refused before any is read") {
  const Forest forest = random_forest(kShape);
  TreeArrays arrays = forest.arrays();
  arrays.left.size = 1 << 28;
  CHECK_THROWS_WITH_AS(Ensemble{arrays}, Contains("the limit is 268435456"), InvalidModel);
}

TEST_CASE_FIXTURE(SavedModel, "saving changes no bit") {
  const Rows rows = random_rows(kShape, 100);
  newer.with_metadata("notes").save(path);
  const Ensemble loaded = Ensemble::load(path);
  CHECK(loaded.metadata() == "notes");
  CHECK(values_of(TreeExplainer(loaded), rows.view()) ==
        values_of(TreeExplainer(newer), rows.view()));
}

TEST_CASE_FIXTURE(SavedModel, "a full disk leaves the old file, and no other") {
  const int status = save_with_little_room(SIG_IGN);
  CHECK(WEXITSTATUS(status) == EFBIG);
  CHECK(Ensemble::load(path).to_bytes() == old.to_bytes());
  CHECK(std::distance(fs::directory_iterator(folder), {}) == 1);
}

TEST_CASE_FIXTURE(SavedModel, "a kill in the middle of writing leaves the old file") {
  const int status = save_with_little_room([](int) { std::raise(SIGKILL); });
  CHECK(WTERMSIG(status) == SIGKILL);
  CHECK(Ensemble::load(path).to_bytes() == old.to_bytes());
}

TEST_CASE_FIXTURE(SavedModel, "a file that is being replaced loads as the old model or the new") {
  auto saving = std::async(std::launch::async, [&] {
    for (int i = 0; i < 40; ++i) (i % 2 ? old : newer).save(path);
  });
  do {
    const std::size_t n_leaves = Ensemble::load(path).n_leaves();
    REQUIRE((n_leaves == old.n_leaves() || n_leaves == newer.n_leaves()));
  } while (saving.wait_for(std::chrono::seconds(0)) != std::future_status::ready);
  saving.get();
}

TEST_CASE_FIXTURE(SavedModel, "a huge file is refused by its header") {
  fs::resize_file(path, 1ull << 40);
  CHECK_THROWS_WITH_AS(Ensemble::load(path), Contains("its header says"), InvalidModel);
}

TEST_CASE_FIXTURE(SavedModel, "a pipe or a folder is neither read nor replaced") {
  const fs::path pipe = folder / "pipe";
  REQUIRE(::mkfifo(pipe.c_str(), 0600) == 0);
  for (const fs::path& other : {pipe, folder}) {
    CHECK_THROWS_WITH_AS(Ensemble::load(other), Contains(other.c_str()), std::system_error);
    CHECK_THROWS_WITH_AS(old.save(other), Contains(other.c_str()), std::system_error);
  }
  CHECK(fs::is_fifo(pipe));
}

TEST_CASE("chosen outputs are those of the whole model") {
  const std::vector<std::int32_t> chosen{2, 0}, repeated{1, 1}, absent{3};
  const Rows rows = random_rows(kShape, 40), background = random_rows(kShape, 7, 2);
  const auto chosen_of = [](const Numbers& all) {
    Numbers some;
    for (std::size_t i = 0; i < all.size(); i += 3) some.insert(some.end(), {all[i + 2], all[i]});
    return some;
  };
  Forest forest = random_forest(kShape);
  forest.traits.link = Link::softmax;
  const Ensemble whole = forest.ensemble(), part = whole.with_outputs(chosen);
  CHECK(predictions_of(part, rows.view()) == chosen_of(predictions_of(whole, rows.view())));
  CHECK((part.traits().link == Link::unknown));
  for (const Output output : {Output::raw, Output::response}) {
    GameSetup setup = against(background.view(), output);
    const Numbers expected = chosen_of(values_of(TreeExplainer(whole, setup), rows.view()));
    setup.chosen_outputs = chosen;
    CHECK(largest_error(values_of(TreeExplainer(whole, setup), rows.view()).data(), expected) <
          1e-13);
    setup.chosen_outputs = repeated;
    CHECK_THROWS_WITH_AS(TreeExplainer(whole, setup), Contains("chosen twice"), InvalidInput);
    setup.chosen_outputs = absent;
    CHECK_THROWS_WITH_AS(TreeExplainer(whole, setup), Contains("the model has 3"), InvalidInput);
  }
}
