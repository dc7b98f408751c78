#include <cmath>

#include "enumeration/solver.hpp"
#include "runtime/message.hpp"
#include "vecshap/enumeration.hpp"
#include "vecshap/errors.hpp"

namespace vecshap {
namespace {

class TableSource : public PayoffSource {
 public:
  explicit TableSource(const PayoffTable& table) : table_(table) {}

  const double* slice(size_t game, uint32_t first, int n_low) override {
    const size_t width = table_.n_outputs;
    const double* payoffs = table_.payoffs + ((game << table_.n_players) + first) * width;
    for (size_t i = 0; i < width << n_low; ++i)
      if (!std::isfinite(payoffs[i]))
        throw InvalidInput(message("the payoff of coalition ", first + i / width, " is ",
                                   payoffs[i], ", but must be finite"));
    return payoffs;
  }

 private:
  const PayoffTable& table_;
};

void solve_table(const PayoffTable& table, bool with_interactions, double* out,
                 const Request& request) {
  check_enumerable(table.n_players);
  const Positions positions(request, table.n_players);
  Enumeration job{
      table.n_games, table.n_outputs, {}, positions.size, with_interactions, 1, [&](Worker&) {
        return std::make_unique<TableSource>(table);
      }};
  for (size_t player = 0; player < table.n_players; ++player)
    job.positions.push_back(positions[player]);
  solve(job, out, request);
}

}  // namespace

void game_values(const PayoffTable& table, double* out, const Request& request) {
  solve_table(table, false, out, request);
}

void game_interactions(const PayoffTable& table, double* out, const Request& request) {
  solve_table(table, true, out, request);
}

}  // namespace vecshap
