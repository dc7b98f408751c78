# The core's sources. Paths start from the repository's root.
target_sources(
  vecshap
  PRIVATE cpp/src/cpu/dispatch.cpp
          cpp/src/runtime/sum_job.cpp
          cpp/src/model/ensemble.cpp
          cpp/src/runtime/files.cpp
          cpp/src/game/game.cpp
          cpp/src/game/link.cpp
          cpp/src/model/model.cpp
          cpp/src/runtime/parallel.cpp
          cpp/src/model/probe.cpp
          cpp/src/game/quadrature.cpp
          cpp/src/model/row_block.cpp
          cpp/src/model/saved_format.cpp
          cpp/src/enumeration/payoff_table.cpp
          cpp/src/enumeration/solver.cpp
          cpp/src/enumeration/tree_payoffs.cpp
          cpp/src/cpu/index_weights.cpp
          cpp/src/cpu/tables/leaf_shares.cpp
          cpp/src/cpu/soft/level_job.cpp
          cpp/src/cpu/soft/level_plan.cpp
          cpp/src/cpu/matching/match_algorithm.cpp
          cpp/src/game/plan.cpp
          cpp/src/cpu/schedule.cpp
          cpp/src/cpu/soft/soft_algorithm.cpp
          cpp/src/cpu/tables/table_batch.cpp
          cpp/src/cpu/tables/table_cut.cpp
          cpp/src/cpu/tables/table_algorithm.cpp
          cpp/src/explain/tree_explainer.cpp
          cpp/src/cpu/tree_job.cpp)

# The kernels are one source, compiled once for each instruction set.
function(vecshap_add_kernels isa)
  set(target vecshap_${isa})
  add_library(${target} OBJECT cpp/src/cpu/kernels/target.cpp)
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
