// Chooses the instruction set.
#include <cstdlib>

#include "cpu/kernels/interface.hpp"
#include "runtime/message.hpp"
#include "runtime/parallel.hpp"
#include "vecshap/build_info.hpp"
#include "vecshap/errors.hpp"

namespace vecshap {

namespace avx512 {
extern const Kernels kKernels;
}
namespace avx2 {
extern const Kernels kKernels;
}
namespace baseline {
extern const Kernels kKernels;
}

namespace {

std::vector<const Kernels*> available_kernels() {
  std::vector<const Kernels*> available;
#if defined(VECSHAP_X86_KERNELS)
  const bool has_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                        __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2");
  if (has_avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl"))
    available.push_back(&avx512::kKernels);
  if (has_avx2) available.push_back(&avx2::kKernels);
#endif
  available.push_back(&baseline::kKernels);
  return available;
}

const Kernels& choose_kernels() {
  const char* forced = std::getenv("VECSHAP_ISA");
  std::string names;
  for (const Kernels* candidate : available_kernels()) {
    if (!forced || !*forced || std::string(forced) == candidate->name) return *candidate;
    names += message(names.empty() ? "" : ", ", candidate->name);
  }
  throw InvalidInput(message("VECSHAP_ISA is \"", forced, "\", but this CPU runs: ", names));
}

}  // namespace

const Kernels& kernels() {
  static const Kernels& chosen = choose_kernels();
  return chosen;
}

BuildInfo build_info() {
  BuildInfo info{kernels().name, {}, has_openmp(), default_thread_count()};
  for (const Kernels* available : available_kernels())
    info.available_isas.push_back(available->name);
  return info;
}

}  // namespace vecshap
