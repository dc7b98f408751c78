// Routing rows to their leaves. prediction.cpp also defines the methods of `Ensemble` that do so.
#pragma once

#include "model/row_block.hpp"

namespace vecshap {

/// Adds the model's raw output to `out`, [row][output], for up to kMaxDescents rows.
void add_predictions(const RowBlock& rows, double* out, Worker& worker);

}  // namespace vecshap
