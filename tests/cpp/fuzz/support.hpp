#pragma once

#include <fuzzer/FuzzedDataProvider.h>

#include "support/forest.hpp"

using Input = FuzzedDataProvider;

/// Ends the run with a finding.
void expect(bool holds, const char* what);

/// Any double, but most often one at an edge.
double awkward_number(Input& input);

/// A valid forest with a few entries or settings overwritten, its arrays keeping their lengths.
Forest mutated_forest(Input& input, ForestShape& shape);

/// Explains rows in several ways, and checks the results against each other.
void exercise(const vecshap::Ensemble& ensemble, unsigned choices);
