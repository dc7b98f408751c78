#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>

#include "vecshap/vecshap.hpp"

int main(int argc, char** argv) {
  constexpr int kSkipped = 77;
  try {
    vecshap::build_info();
  } catch (const vecshap::InvalidInput&) {  // This CPU lacks the set that VECSHAP_ISA names.
    return kSkipped;
  }
  return doctest::Context(argc, argv).run();
}
