find_package(doctest REQUIRED)
# The tests' own code needs little speed, and this builds it sooner.
add_compile_options(-O1)

add_library(vecshap_forests OBJECT support/forest.cpp)
target_link_libraries(vecshap_forests PUBLIC vecshap::vecshap)
add_library(vecshap_test_main OBJECT support/main.cpp)
target_link_libraries(vecshap_test_main PUBLIC vecshap::vecshap doctest::doctest Threads::Threads)

add_executable(vecshap_tests support/oracle.cpp test_additivity.cpp test_c_api.cpp test_ensemble.cpp
                             test_running.cpp test_values.cpp)
add_executable(vecshap_allocation_tests test_allocation.cpp)
foreach(program vecshap_tests vecshap_allocation_tests)
  target_link_libraries(${program} PRIVATE vecshap_forests vecshap_test_main)
endforeach()

add_test(NAME includes COMMAND ${CMAKE_COMMAND} -DSOURCES=${PROJECT_SOURCE_DIR}/cpp/src -P
                               ${CMAKE_CURRENT_SOURCE_DIR}/check_includes.cmake)
add_test(NAME allocation COMMAND vecshap_allocation_tests)
add_test(NAME interfaces COMMAND vecshap_tests --test-suite-exclude=values)
set(isas baseline)
if(VECSHAP_IS_X86)
  list(APPEND isas avx2 avx512)
endif()
foreach(isa IN LISTS isas)
  add_test(NAME values_${isa} COMMAND vecshap_tests --test-suite=values)
  set_tests_properties(values_${isa} PROPERTIES ENVIRONMENT VECSHAP_ISA=${isa} SKIP_RETURN_CODE 77)
endforeach()

if(CMAKE_CXX_FLAGS MATCHES "fuzzer-no-link")
  add_subdirectory(fuzz)
endif()
