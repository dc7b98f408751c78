#pragma once

#include "cpu/kernels/interface.hpp"

namespace vecshap {

/// The kernels of the best instruction set this CPU has, or of the one VECSHAP_ISA names.
const Kernels& kernels();

}  // namespace vecshap
