# A project of one language, C or CXX, that builds vecshap as a part of itself.
cmake_minimum_required(VERSION 3.21)
project(parent ${LANGUAGE})
set(source_C ../c/explain.c)
set(source_CXX ../cpp/explain.cpp)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_subdirectory(../../.. vecshap)
add_executable(explain ${source_${LANGUAGE}})
target_link_libraries(explain PRIVATE vecshap::vecshap)
install(TARGETS explain)
