# What C and C++ programs need, and the Python extension does not.
target_sources(vecshap PRIVATE cpp/c_api/arguments.cpp cpp/c_api/build_info.cpp
                               cpp/c_api/ensemble.cpp cpp/c_api/explainer.cpp cpp/c_api/status.cpp)
set_source_files_properties(cpp/c_api/build_info.cpp
                            PROPERTIES COMPILE_DEFINITIONS VECSHAP_VERSION="${PROJECT_VERSION}")

if(BUILD_SHARED_LIBS)
  # Before 1.0, a minor release may change the binary interface.
  set_target_properties(vecshap PROPERTIES VERSION ${PROJECT_VERSION}
                        SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
  if(APPLE)
    target_link_options(vecshap PRIVATE
                        LINKER:-exported_symbols_list,${CMAKE_CURRENT_LIST_DIR}/exports.apple)
  else()
    target_link_options(vecshap PRIVATE
                        LINKER:--version-script,${CMAKE_CURRENT_LIST_DIR}/exports.map)
  endif()
else()
  # A project that knows only C links with the C compiler, which leaves out the C++ runtime.
  set(runtime ${CMAKE_CXX_IMPLICIT_LINK_LIBRARIES})
  list(FILTER runtime INCLUDE REGEX "^(stdc\\+\\+|c\\+\\+|m)$")
  foreach(library IN LISTS runtime)
    target_link_libraries(vecshap INTERFACE $<$<LINK_LANGUAGE:C>:${library}>)
  endforeach()
endif()

if(VECSHAP_INSTALL)
  include(CMakePackageConfigHelpers)
  include(GNUInstallDirs)
  set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/vecshap)
  get_target_property(library_type vecshap TYPE)
  configure_file(cmake/vecshap-config.cmake.in vecshap-config.cmake @ONLY)
  write_basic_package_version_file(vecshap-config-version.cmake COMPATIBILITY SameMinorVersion)
  install(TARGETS vecshap EXPORT vecshap-targets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  install(DIRECTORY cpp/include/vecshap TYPE INCLUDE)
  install(EXPORT vecshap-targets NAMESPACE vecshap:: DESTINATION ${package_dir})
  install(FILES ${PROJECT_BINARY_DIR}/vecshap-config.cmake
                ${PROJECT_BINARY_DIR}/vecshap-config-version.cmake DESTINATION ${package_dir})
endif()
