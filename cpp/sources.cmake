# The core's sources. Paths start from the repository's root.
target_sources(
  vecshap
  PRIVATE cpp/src/dispatch.cpp
          cpp/src/driver.cpp
          cpp/src/ensemble.cpp
          cpp/src/files.cpp
          cpp/src/game.cpp
          cpp/src/link.cpp
          cpp/src/model.cpp
          cpp/src/parallel.cpp
          cpp/src/probe.cpp
          cpp/src/quadrature.cpp
          cpp/src/row_block.cpp
          cpp/src/saved_format.cpp
          cpp/src/enumeration/payoff_table.cpp
          cpp/src/enumeration/solver.cpp
          cpp/src/enumeration/tree_payoffs.cpp
          cpp/src/fast/index_weights.cpp
          cpp/src/fast/leaf_shares.cpp
          cpp/src/fast/level_job.cpp
          cpp/src/fast/level_plan.cpp
          cpp/src/fast/match_route.cpp
          cpp/src/fast/plan.cpp
          cpp/src/fast/schedule.cpp
          cpp/src/fast/soft_route.cpp
          cpp/src/fast/table_batch.cpp
          cpp/src/fast/table_cut.cpp
          cpp/src/fast/table_route.cpp
          cpp/src/fast/tree_explainer.cpp
          cpp/src/fast/tree_job.cpp)

# The kernels are one source, compiled once for each instruction set.
function(vecshap_add_kernels isa)
  set(target vecshap_${isa})
  add_library(${target} OBJECT cpp/src/kernels/target.cpp)
  target_compile_features(${target} PRIVATE cxx_std_17)
  target_include_directories(${target} PRIVATE cpp/src)
  target_compile_definitions(${target} PRIVATE VECSHAP_TARGET=${isa} VECSHAP_TARGET_NAME="${isa}")
  target_compile_options(${target} PRIVATE -ffp-contract=fast ${ARGN})
  target_sources(vecshap PRIVATE $<TARGET_OBJECTS:${target}>)
endfunction()

vecshap_add_kernels(baseline)
include(CheckCXXSymbolExists)
check_cxx_symbol_exists(__x86_64__ cstddef VECSHAP_IS_X86)
if(VECSHAP_IS_X86)
  set(avx2_flags -mavx2 -mfma -mbmi -mbmi2)
  vecshap_add_kernels(avx2 ${avx2_flags})
  vecshap_add_kernels(avx512 ${avx2_flags} -mavx512f -mavx512bw -mavx512dq -mavx512vl)
  target_compile_definitions(vecshap PRIVATE VECSHAP_X86_KERNELS)
endif()
