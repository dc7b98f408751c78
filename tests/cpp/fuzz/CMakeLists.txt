# libFuzzer programs. Each test is a short seeded run; docs/embedding.md shows a long one.
find_package(ZLIB REQUIRED)
add_library(vecshap_fuzz_support OBJECT exercise.cpp mutate.cpp)
target_include_directories(vecshap_fuzz_support PUBLIC ..)
target_link_libraries(vecshap_fuzz_support PUBLIC vecshap::vecshap)

foreach(name arrays c_api saved)
  add_executable(fuzz_${name} ${name}.cpp)
  target_link_libraries(fuzz_${name} PRIVATE vecshap_fuzz_support vecshap_forests ZLIB::ZLIB)
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
endforeach()

set(limits -seed=1 -runs=4000 -len_control=0 -timeout=30 -malloc_limit_mb=512 -verbosity=0)
set(saved_models ${PROJECT_SOURCE_DIR}/tests/fixtures/format_1)
add_test(NAME fuzz_arrays COMMAND fuzz_arrays ${limits} -max_len=128)
add_test(NAME fuzz_c_api COMMAND fuzz_c_api ${limits} -max_len=128)
# New inputs are written to the first folder.
file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/corpus)
add_test(NAME fuzz_saved COMMAND fuzz_saved ${limits} corpus ${saved_models})

# Fully instrumented, the unrolled kernels take minutes to build. AddressSanitizer still checks each
# access, and other undefined behaviour traps.
foreach(isa IN LISTS isas)
  target_compile_options(
    vecshap_${isa} PRIVATE -fno-sanitize=fuzzer-no-link,null,object-size,pointer-overflow
                           -fsanitize-trap=undefined -fsanitize-address-outline-instrumentation)
endforeach()
