#pragma once

#include <stdexcept>

#include "vecshap/export.h"

namespace vecshap {

/// The trees, or the file that should hold them, are malformed.
struct VECSHAP_API InvalidModel : std::invalid_argument {
  using std::invalid_argument::invalid_argument;
};

/// Rows or an argument have a wrong shape or value.
struct VECSHAP_API InvalidInput : std::invalid_argument {
  using std::invalid_argument::invalid_argument;
};

/// The job is past a stated limit.
struct VECSHAP_API TooLarge : std::length_error {
  using std::length_error::length_error;
};

/// `Request::additivity` found a row whose values do not add up. The whole output is written.
struct VECSHAP_API NotAdditive : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// `RunOptions::on_progress` asked to stop. The output is partly written.
struct VECSHAP_API Cancelled : std::runtime_error {
  Cancelled() : std::runtime_error("cancelled") {}
};

}  // namespace vecshap
