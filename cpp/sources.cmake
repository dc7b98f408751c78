# The core's sources. Paths start from the repository's root.
set(vecshap_sources
    runtime/files runtime/parallel runtime/sum_job runtime/threads
    model/ensemble model/model model/probe model/row_block model/saved_format
    game/game game/link game/plan game/quadrature
    cpu/dispatch cpu/engine cpu/index_weights cpu/prediction cpu/schedule cpu/tree_job
    cpu/matching/match_algorithm
    cpu/soft/level_job cpu/soft/level_plan cpu/soft/soft_algorithm
    cpu/tables/leaf_shares cpu/tables/table_algorithm cpu/tables/table_batch cpu/tables/table_cut
    enumeration/payoff_table enumeration/solver enumeration/tree_payoffs
    explain/additivity explain/leaf_scales explain/tree_enumerator explain/tree_explainer)
list(TRANSFORM vecshap_sources REPLACE ".+" "cpp/src/\\0.cpp")
target_sources(vecshap PRIVATE ${vecshap_sources})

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
