// Seeded random trees and rows. Thresholds and inputs share a grid, so that ties are common.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "vecshap/vecshap.h"
#include "vecshap/vecshap.hpp"

/// Owns what `vecshap::TreeArrays` views.
struct Forest {
  vecshap::EnsembleTraits traits;
  std::vector<double> base_value{0};
  std::vector<std::int64_t> tree_offsets{0}, set_offsets{0};
  std::vector<std::int32_t> tree_output, tree_round, left, right, column, category_set;
  std::vector<double> threshold, cover, value;
  std::vector<std::uint8_t> missing_left, range_is_missing;
  std::vector<std::uint32_t> set_words;

  /// Appends a leaf of zeros to the open tree, and returns its index there.
  std::int32_t add_leaf(double leaf_cover);
  void close_tree(std::int32_t output);

  vecshap::TreeArrays arrays() const;
  vecshap_trees for_c() const;
  vecshap::Ensemble ensemble() const { return vecshap::Ensemble(arrays()); }
};

struct ForestShape {
  int n_columns = 6;
  int n_trees = 6;
  int depth = 5;
  double stop_chance = 0.15;  ///< That a node above the full depth is a leaf.
  int n_outputs = 1;
  int leaf_width = 1;
  int n_categorical = 0;  ///< The last columns.
  bool float32 = false;   ///< This also turns on the other settings that differ among libraries.
};

Forest random_forest(const ForestShape& shape, unsigned seed = 0);

/// One path on which split i sends numbers up to 0.5 of column i % n_columns to a leaf of 0 with
/// `exit_share` of its cover. The last leaf holds 1.
Forest chain(int depth, int n_columns, double exit_share);

struct Rows {
  std::size_t n_rows, n_columns;
  std::vector<double> cells;

  const double* operator[](std::size_t row) const { return cells.data() + row * n_columns; }
  vecshap::MatrixView view() const {
    return vecshap::MatrixView::row_major(cells.data(), n_rows, n_columns);
  }
  vecshap_rows for_c() const;
};

Rows random_rows(const ForestShape& shape, std::size_t n_rows, unsigned seed = 1);

/// Holds only the cells that differ from `absent`.
struct SparseRows {
  SparseRows(const Rows& rows, double absent);

  std::vector<double> values;
  std::vector<std::int32_t> columns;
  std::vector<std::int64_t> row_offsets{0};
};
