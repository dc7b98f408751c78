// The whole C++ interface. docs/embedding.md introduces it.
#pragma once

#include "vecshap/build_info.hpp"
#include "vecshap/ensemble.hpp"
#include "vecshap/enumeration.hpp"
#include "vecshap/errors.hpp"
#include "vecshap/tree_explainer.hpp"
