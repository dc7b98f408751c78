#include "vecshap/build_info.hpp"

#include "arguments.hpp"
#include "status.hpp"

using namespace vecshap;
using namespace vecshap::c_api;

vecshap_status vecshap_get_build_info(vecshap_build_info* info) {
  return guarded(__func__, [&] {
    const BuildInfo current = build_info();
    static const std::string isa = current.isa;  // The choice is made once for the process.
    required(info, "info") = {VECSHAP_VERSION, isa.c_str(), current.openmp, current.n_threads};
  });
}
