// Which leaves are *outsized*: so much larger than those that matter to every row that adding and
// subtracting one would cost digits in rows to which it does not matter.
#pragma once

#include <vector>

#include "game/game.hpp"

namespace vecshap {

/// [raw output]: the magnitude above which a leaf is outsized, or infinity if no leaf is. `typical`
/// is the sum of the leaves' magnitudes that the covers or the background reach on average.
std::vector<double> leaf_limits(const Model& model, const std::vector<double>& typical);

}  // namespace vecshap
