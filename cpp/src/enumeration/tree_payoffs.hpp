// The payoff of every coalition, straight from its definition: a split on a player who is present
// follows the row, and one on a player who is absent follows the covers or a background row.
#pragma once

#include "game/game.hpp"

namespace vecshap {

void enumerate_trees(const Game& game, const MatrixView& rows, const Positions& positions,
                     bool with_interactions, double* out, const Request& request);

}  // namespace vecshap
