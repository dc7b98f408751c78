#include "enumeration/tree_payoffs.hpp"

#include <algorithm>
#include <utility>

#include "cpu/kernels/interface.hpp"
#include "enumeration/solver.hpp"
#include "vecshap/enumeration.hpp"

namespace vecshap {
namespace {

/// While counting through the subsets of `players`, tracks each one's offset in a table that is
/// indexed by only `table_players` of them.
class SubsetOffset {
 public:
  SubsetOffset(uint32_t players, uint32_t table_players, size_t width) {
    ptrdiff_t stride = width, below = 0;
    int n = 0;
    for (; players; players &= players - 1) {
      const bool counts = table_players & players & -players;
      steps_[n++] = (counts ? stride : 0) - below;
      if (counts) below += std::exchange(stride, 2 * stride);
    }
    steps_[n] = 0;
  }
  /// How far the offset moves from subset number `next - 1` to `next`.
  ptrdiff_t step_to(size_t next) const { return steps_[__builtin_ctzll(next)]; }

 private:
  ptrdiff_t steps_[kMaxEnumeratedPlayers + 1];
};

class TreePayoffs : public PayoffSource {
 public:
  TreePayoffs(const Game& game, const MatrixView& rows, const double* targets, Worker& worker)
      : game_(game),
        model_(game.model()),
        width_(model_.traits.leaf_width),
        rows_(rows),
        targets_(game.transform.needs_targets() ? targets : nullptr),
        worker_(worker),
        block_(model_),
        row_left_(model_.conditions.size()),
        background_left_(game.has_background() ? row_left_.size() : 0) {}

  const double* slice(size_t row, uint32_t first_coalition, int n_low) override {
    if (row != row_) {
      block_.load(rows_, row_ = row, 1, worker_);
      route(block_, 0, row_left_);
    }
    low_players_ = (1u << n_low) - 1;
    present_ = first_coalition;
    if (!game_.has_background()) return evaluate_model().data();

    const Transform& transform = game_.transform;
    const size_t n_in = transform.n_inputs(), n_out = transform.n_outputs();
    std::vector<double> outputs(n_out);
    mean_.assign(n_out << n_low, 0);
    for (size_t background_row = 0; background_row < game_.background.n_rows(); ++background_row) {
      if (background_row % kTileRows == 0)
        route(game_.background, background_row / kTileRows, background_left_);
      background_lane_ = background_row % kTileRows;
      const std::vector<double>& raw = evaluate_model();
      for (size_t coalition = 0; coalition <= low_players_; ++coalition) {
        transform.apply(&raw[coalition * n_in], targets_ ? targets_ + row * n_in : nullptr,
                        outputs.data());
        for (size_t k = 0; k < n_out; ++k)
          mean_[coalition * n_out + k] += game_.background_weights[background_row] * outputs[k];
      }
    }
    return mean_.data();
  }

 private:
  /// A subtree's payoffs, on `stack_`, for each subset of the low players that it depends on.
  struct Table {
    uint32_t players;
    size_t start;
  };
  /// A split at which the payoffs depend on both children.
  struct Fork {
    int32_t node;
    uint32_t player;  ///< Its bit if it is a low player, else 0.
    double left_share, right_share;
    bool left_is_done;
  };

  void route(const RowBlock& block, size_t tile, std::vector<RowBits>& out) const {
    kernels().route(block.channels(), model_.conditions.data(), out.size(), tile, 1, out.data());
  }

  const std::vector<double>& evaluate_model() {
    const size_t n_outputs = model_.base_value.size(), size = low_players_ + 1;
    raw_.assign(size * n_outputs, 0);
    for (const Tree& tree : model_.trees) {
      const Table table = evaluate_tree(tree.root);
      const SubsetOffset offset(low_players_, table.players, width_);
      for (size_t k = 0; k < width_; ++k) {
        const double* payoff = &stack_[table.start + k];
        double* sum = &raw_[tree.output + k];
        if (size == 1) *sum += *payoff;
        // Two coalitions at a time: the step to an odd one is always the same.
        const ptrdiff_t to_odd = offset.step_to(1);
        for (size_t c = 0; c + 1 < size; payoff += to_odd + offset.step_to(c += 2)) {
          sum[c * n_outputs] += *payoff;
          sum[(c + 1) * n_outputs] += payoff[to_odd];
        }
      }
      worker_.spend(3.0 * size * width_ + 50);
    }
    for (size_t i = 0; i < raw_.size(); i += n_outputs)
      for (size_t k = 0; k < n_outputs; ++k) raw_[i + k] += model_.base_value[k];
    return raw_;
  }

  Table evaluate_tree(int32_t root) {
    tables_.clear();
    top_ = 0;
    descend(root);
    while (!forks_.empty()) {
      if (Fork& fork = forks_.back(); !std::exchange(fork.left_is_done, true)) {
        descend(model_.branches[fork.node].child[1]);
      } else {
        join(fork);
        forks_.pop_back();
      }
    }
    return tables_.back();
  }

  /// Goes down to a leaf, leftward at each fork.
  void descend(int32_t node) {
    while (node >= 0) {
      const Branch& branch = model_.branches[node];
      const uint32_t player = 1u << game_.slot_of(model_.conditions[node]);
      const double row_left = row_left_[node] & 1;
      Fork fork{node, player & low_players_, row_left, 1 - row_left, false};
      if (!(player & present_)) {
        const bool by_cover = !game_.has_background();
        fork.left_share =
            by_cover ? cover_share(branch, 0) : background_left_[node] >> background_lane_ & 1;
        fork.right_share = by_cover ? cover_share(branch, 1) : 1 - fork.left_share;
      }
      const bool goes_one_way = fork.left_share == 0 || fork.right_share == 0;
      const bool is_fork = !goes_one_way || (fork.player && fork.left_share != row_left);
      if (is_fork) forks_.push_back(fork);
      node = branch.child[!is_fork && fork.left_share == 0];
    }
    tables_.push_back({0, top_});
    std::copy_n(model_.leaf(~node), width_, room_for(width_));
    top_ += width_;
  }

  /// Replaces the two tables on top by their parent's.
  void join(const Fork& fork) {
    const Table right = tables_.back();
    tables_.pop_back();
    Table& left = tables_.back();
    const uint32_t players = left.players | right.players | fork.player;
    const size_t size = size_t{1} << __builtin_popcount(players);
    const size_t is_present =
        fork.player ? 1u << __builtin_popcount(players & (fork.player - 1)) : 0;
    const double row_left = row_left_[fork.node] & 1;
    const double shares[2][2] = {{fork.left_share, fork.right_share}, {row_left, 1 - row_left}};
    const SubsetOffset in_left(players, left.players, width_),
        in_right(players, right.players, width_);
    double* joined = room_for(size * width_);
    for (size_t k = 0; k < width_; ++k) {
      const double *a = &stack_[left.start + k], *b = &stack_[right.start + k];
      for (size_t c = 0; c < size; ++c, a += in_left.step_to(c), b += in_right.step_to(c)) {
        const double* share = shares[(c & is_present) != 0];
        joined[c * width_ + k] = share[0] * *a + share[1] * *b;
      }
    }
    std::copy(joined, joined + size * width_, &stack_[left.start]);
    left.players = players;
    top_ = left.start + size * width_;
    worker_.spend(4.0 * size * width_ + 50);
  }

  double* room_for(size_t size) {
    if (stack_.size() < top_ + size) stack_.resize(2 * (top_ + size));
    return &stack_[top_];
  }

  const Game& game_;
  const Model& model_;
  const size_t width_;
  const MatrixView& rows_;
  const double* targets_;
  Worker& worker_;
  RowBlock block_;
  std::vector<RowBits> row_left_, background_left_;  ///< [branch]
  size_t row_ = -1, background_lane_ = 0, top_ = 0;
  uint32_t low_players_ = 0, present_ = 0;
  std::vector<Fork> forks_;
  std::vector<Table> tables_;
  std::vector<double> stack_, raw_, mean_;
};

}  // namespace

void enumerate_trees(const Game& game, const MatrixView& rows, const Positions& positions,
                     bool with_interactions, double* out, const Request& request) {
  const double n_passes = std::max<size_t>(1, game.background.n_rows());
  Enumeration job{rows.n_rows,
                  game.transform.n_outputs(),
                  {},
                  positions.size,
                  with_interactions,
                  5 * n_passes * game.ensemble.n_trees(),
                  [&](Worker& worker) {
                    return std::make_unique<TreePayoffs>(game, rows, request.targets, worker);
                  }};
  for (const int32_t player : game.player_of_slot) job.positions.push_back(positions[player]);
  solve(job, out, request);
}

}  // namespace vecshap
