// Routing rows to their leaves. prediction.cpp also defines the methods of `Ensemble` that do so.
#pragma once

#include <vector>

#include "model/row_block.hpp"

namespace vecshap {

/// Adds the model's raw output to `out`, [row][output], for up to kMaxDescents rows.
void add_predictions(const RowBlock& rows, double* out, Worker& worker);

/// [output]: the sum of the magnitudes of the leaves that a row reaches, estimated from the first
/// tile of rows. The `weights` of all the rows sum to 1.
std::vector<double> mean_leaf_magnitudes(const RowBlock& rows, const std::vector<double>& weights,
                                         Worker& worker);

}  // namespace vecshap
