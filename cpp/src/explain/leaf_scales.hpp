// Which leaves are *outsized*: so much larger than those that matter to every row that adding and
// subtracting one would cost digits in rows to which it does not matter.
#pragma once

#include "game/game.hpp"

namespace vecshap {

LeafScales measure_leaves(const Game& game, Worker& worker);

}  // namespace vecshap
