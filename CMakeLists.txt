cmake_minimum_required(VERSION 3.20)
project(vecshap LANGUAGES CXX)

if(MSVC OR NOT CMAKE_CXX_COMPILER_ID MATCHES "GNU|Clang")
  message(FATAL_ERROR "vecshap's kernels use the vector extensions of GCC and Clang, "
                      "which ${CMAKE_CXX_COMPILER_ID} lacks.")
endif()

option(VECSHAP_PYTHON "Build the Python extension, as pip always does" OFF)
option(VECSHAP_OPENMP "Use OpenMP if the compiler has it" ON)
option(VECSHAP_WERROR "Treat warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE AND CMAKE_SOURCE_DIR STREQUAL PROJECT_SOURCE_DIR)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
add_compile_options(-Wall -Wextra $<$<BOOL:${VECSHAP_WERROR}>:-Werror>)

add_library(
  vecshap STATIC
  cpp/src/dispatch.cpp
  cpp/src/driver.cpp
  cpp/src/ensemble.cpp
  cpp/src/game.cpp
  cpp/src/link.cpp
  cpp/src/model.cpp
  cpp/src/parallel.cpp
  cpp/src/quadrature.cpp
  cpp/src/row_block.cpp
  cpp/src/saved_format.cpp
  cpp/src/enumeration/payoff_table.cpp
  cpp/src/enumeration/solver.cpp
  cpp/src/enumeration/tree_payoffs.cpp
  cpp/src/fast/index_weights.cpp
  cpp/src/fast/leaf_shares.cpp
  cpp/src/fast/match_route.cpp
  cpp/src/fast/plan.cpp
  cpp/src/fast/soft_route.cpp
  cpp/src/fast/table_batch.cpp
  cpp/src/fast/table_cut.cpp
  cpp/src/fast/table_route.cpp
  cpp/src/fast/tree_explainer.cpp
  cpp/src/fast/tree_job.cpp)
add_library(vecshap::vecshap ALIAS vecshap)
target_compile_features(vecshap PUBLIC cxx_std_17)
target_include_directories(vecshap PUBLIC cpp/include PRIVATE cpp/src)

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

find_package(Threads REQUIRED)
target_link_libraries(vecshap PRIVATE Threads::Threads)
if(VECSHAP_OPENMP)
  find_package(OpenMP COMPONENTS CXX)
  if(OpenMP_CXX_FOUND)
    target_link_libraries(vecshap PRIVATE OpenMP::OpenMP_CXX)
  else()
    message(WARNING "OpenMP was not found, so vecshap will run on one thread.")
  endif()
endif()

if(VECSHAP_PYTHON OR SKBUILD)
  find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
  find_package(pybind11 CONFIG REQUIRED)
  pybind11_add_module(_core NO_EXTRAS cpp/bindings/module.cpp)
  target_link_libraries(_core PRIVATE vecshap)
  install(TARGETS _core DESTINATION vecshap)
endif()
