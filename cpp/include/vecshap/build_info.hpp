#pragma once

#include <string>
#include <vector>

#include "vecshap/export.h"

namespace vecshap {

struct BuildInfo {
  std::string isa;                          ///< The instruction set in use.
  std::vector<std::string> available_isas;  ///< Those this CPU can run, best first.
  bool openmp;
  int n_threads;  ///< What a call from this thread uses by default.
};

/// Throws `InvalidInput` if the environment variable VECSHAP_ISA names no available set.
VECSHAP_API BuildInfo build_info();

}  // namespace vecshap
