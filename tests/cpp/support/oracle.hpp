// Values straight from their definitions. It shares no code with the library.
#pragma once

#include <vector>

#include "forest.hpp"

struct Oracle {
  using Numbers = std::vector<double>;

  explicit Oracle(const Forest& forest);

  /// [coalition][output]
  Numbers payoffs(const double* row) const;
  /// [player][output]
  Numbers values(const double* row) const;
  /// [player][player][output]
  Numbers interactions(const double* row) const;
  std::size_t n_players() const;

  const Forest& forest;
  std::vector<std::int32_t> player_of_column;
  const Rows* background = nullptr;
  Numbers weights;                   ///< Of the background's rows, unless they are equal.
  double (*link)(double) = nullptr;  ///< Applied before the background is averaged.
  bool banzhaf = false;

 private:
  bool goes_left(std::size_t node, const double* row) const;
  Numbers raw_output(const double* row, unsigned coalition, const double* other) const;
  double weight_of(unsigned coalition, std::size_t n_others) const;
  Numbers values_of(const Numbers& payoffs) const;
};
