#include "enumeration/solver.hpp"

#include <algorithm>
#include <cmath>

#include "runtime/message.hpp"
#include "runtime/sum_job.hpp"
#include "vecshap/enumeration.hpp"
#include "vecshap/errors.hpp"

namespace vecshap {
namespace {

/// The textbook weight of a coalition of `size` drawn from `n_others` players.
double coalition_weight(Index index, int size, int n_others) {
  if (size < 0 || size > n_others) return 0;
  if (index == Index::banzhaf) return std::ldexp(1, -n_others);
  double n_coalitions = 1;
  for (int i = 0; i < size; ++i) n_coalitions = n_coalitions * (n_others - i) / (i + 1);
  return 1 / (n_coalitions * (n_others + 1));
}

/// Writes for each of `n_bits` bits the sum of the entries whose index has it, and returns the
/// sum of all. It adds halves in place, which also keeps the rounding error small.
double sum_by_bit(double* entries, int n_bits, double* by_bit) {
  const auto fold = [](double* __restrict lower, const double* __restrict upper, size_t size) {
    for (size_t i = 0; i < size; ++i) lower[i] += upper[i];
  };
  for (int bit = n_bits - 1; bit >= 0; --bit) {
    double* upper = entries + (size_t{1} << bit);
    fold(entries, upper, size_t{1} << bit);
    for (size_t half = (size_t{1} << bit) / 2; half > 0; half /= 2) fold(upper, upper + half, half);
    by_bit[bit] = upper[0];
  }
  return entries[0];
}

/// Adds one slice to the sums, [output][n values, then n x n interaction indexes]. A payoff's
/// coefficient depends only on its coalition's size and on how many of the one or two players it
/// holds, so a few weighted sums of the slice serve all players at once.
class SliceAdder : public PartAdder {
 public:
  SliceAdder(const Enumeration& job, Index index, int n_low, Worker& worker)
      : job_(job),
        n_(static_cast<int>(job.positions.size())),
        n_low_(n_low),
        source_(job.make_source(worker)),
        sizes_(size_t{1} << n_low),
        entries_(sizes_.size()),
        upper_(sizes_.size()) {
    for (size_t i = 1; i < sizes_.size(); ++i) sizes_[i] = sizes_[i / 2] + i % 2;
    for (int size = 0; size <= n_; ++size) {
      const auto single = [&](int k) { return coalition_weight(index, k, n_ - 1); };
      const auto pair = [&](int k) { return coalition_weight(index, k, n_ - 2); };
      value_base_.push_back(-single(size));
      value_member_.push_back(single(size - 1) + single(size));
      pair_base_.push_back(pair(size));
      pair_member_.push_back(-pair(size - 1) - pair(size));
      pair_both_.push_back(pair(size - 2) + 2 * pair(size - 1) + pair(size));
    }
  }

  static size_t sums_per_output(const Enumeration& job) {
    const size_t n = job.positions.size();
    return job.with_interactions ? n + n * n : n;
  }

  void add(size_t game, size_t part, double* sums) override {
    first_ = static_cast<uint32_t>(part << n_low_);
    if (game != game_) {
      // Subtracting the empty coalition's payoff changes no value, and avoids cancellation.
      const double* empty = source_->slice(game_ = game, 0, 0);
      baseline_.assign(empty, empty + job_.n_outputs);
    }
    payoffs_ = source_->slice(game, first_, n_low_);
    for (output_ = 0; output_ < job_.n_outputs; ++output_, sums += sums_per_output(job_)) {
      double by_player[kMaxEnumeratedPlayers];
      const double base = weigh(value_base_, by_player);
      weigh(value_member_, by_player);
      for (int i = 0; i < n_; ++i) sums[i] = base + by_player[i];
      if (job_.with_interactions) add_pairs(sums + n_);
    }
  }

 private:
  void fill_entries(const std::vector<double>& by_size) {
    const double* weights = by_size.data() + __builtin_popcount(first_);
    const double baseline = baseline_[output_];
    for (size_t i = 0; i < entries_.size(); ++i)
      entries_[i] = weights[sizes_[i]] * (payoffs_[i * job_.n_outputs + output_] - baseline);
  }

  /// The weighted sum of the slice's payoffs, and of those whose coalition holds each player.
  double weigh(const std::vector<double>& by_size, double* by_player) {
    fill_entries(by_size);
    const double total = sum_by_bit(entries_.data(), n_low_, by_player);
    for (int i = n_low_; i < n_; ++i) by_player[i] = first_ >> i & 1 ? total : 0;
    return total;
  }

  /// Fills the cells [i][j] with j < i.
  void add_pairs(double* pairs) {
    double with_one[kMaxEnumeratedPlayers], with_both[kMaxEnumeratedPlayers];
    const double base = weigh(pair_base_, with_one);
    weigh(pair_member_, with_one);
    weigh(pair_both_, with_both);
    for (int i = n_low_; i < n_; ++i)
      if (first_ >> i & 1) std::copy_n(with_both, i, pairs + i * n_);
    fill_entries(pair_both_);
    for (int i = n_low_ - 1; i > 0; --i) {
      const size_t half = size_t{1} << i;
      for (size_t c = 0; c < half; ++c) entries_[c] += upper_[c] = entries_[half + c];
      sum_by_bit(upper_.data(), i, pairs + i * n_);
    }
    for (int i = 0; i < n_; ++i)
      for (int j = 0; j < i; ++j) pairs[i * n_ + j] += base + with_one[i] + with_one[j];
  }

  const Enumeration& job_;
  const int n_, n_low_;
  const std::unique_ptr<PayoffSource> source_;
  std::vector<uint8_t> sizes_;
  std::vector<double> entries_, upper_, baseline_;
  std::vector<double> value_base_, value_member_, pair_base_, pair_member_, pair_both_;
  size_t game_ = -1, output_ = 0;
  uint32_t first_ = 0;
  const double* payoffs_ = nullptr;
};

void write_game(const Enumeration& job, const double* sums, double* out) {
  const size_t n = job.positions.size(), width = job.n_outputs;
  for (size_t k = 0; k < width; ++k, sums += SliceAdder::sums_per_output(job)) {
    const auto cell = [&](size_t i, size_t j) -> double& {
      const size_t row = job.with_interactions ? job.positions[i] * job.n_positions : 0;
      return out[(row + job.positions[j]) * width + k];
    };
    for (size_t i = 0; i < n; ++i) {
      cell(i, i) = sums[i];
      for (size_t j = 0; job.with_interactions && j < i; ++j) {
        const double half = cell(i, j) = cell(j, i) = sums[n + i * n + j] / 2;
        cell(i, i) -= half;
        cell(j, j) -= half;
      }
    }
  }
}

}  // namespace

void check_enumerable(size_t n_players) {
  if (n_players > kMaxEnumeratedPlayers)
    throw TooLarge(message("enumerating ", n_players, " players takes 2^", n_players,
                           " coalitions, and the limit is ", kMaxEnumeratedPlayers, " players"));
}

void solve(const Enumeration& job, double* out, const Request& request) {
  const size_t n = job.positions.size();
  check_enumerable(n);
  // A slice should fit the second-level cache.
  int n_low = std::min<int>(n, 14);
  while (n_low > 8 && job.n_outputs << n_low > 1 << 15) --n_low;
  const size_t game_size =
      job.n_positions * (job.with_interactions ? job.n_positions : 1) * job.n_outputs;

  SumJob sum_job;
  sum_job.n_blocks = job.n_games;
  sum_job.n_parts = size_t{1} << (n - n_low);
  sum_job.n_sums = job.n_outputs * SliceAdder::sums_per_output(job);
  sum_job.cycles = std::ldexp(job.n_games * job.n_outputs * (job.cycles_per_payoff + 5), n);
  sum_job.make_adder = [&](Worker& worker) {
    return std::make_unique<SliceAdder>(job, request.index, n_low, worker);
  };
  sum_job.finish = [&](size_t game, size_t, const double* sums, Worker&) {
    std::fill_n(out + game * game_size, game_size, 0.0);
    write_game(job, sums, out + game * game_size);
  };
  run_sum_job(sum_job, request);
}

}  // namespace vecshap
