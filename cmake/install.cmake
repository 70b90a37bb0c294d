# cmake --install: the program, and the library for find_package(tensoropt).
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_folder "${CMAKE_INSTALL_LIBDIR}/cmake/tensoropt")
set(header_folder "${CMAKE_INSTALL_INCLUDEDIR}/tensoropt")

set_target_properties(tensoropt PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
set_target_properties(tensoropt_library PROPERTIES EXPORT_NAME tensoropt)
target_compile_features(tensoropt_library INTERFACE cxx_std_20)

install(TARGETS tensoropt)
install(TARGETS tensoropt_library EXPORT tensoropt-targets INCLUDES DESTINATION "${header_folder}")
install(DIRECTORY ir passes DESTINATION "${header_folder}" FILES_MATCHING PATTERN "*.h" PATTERN "*.def")
install(DIRECTORY runners DESTINATION share/tensoropt PATTERN node_modules EXCLUDE PATTERN __pycache__ EXCLUDE)
install(FILES LICENSE TYPE DOC)
install(EXPORT tensoropt-targets NAMESPACE tensoropt:: DESTINATION "${package_folder}")
write_basic_package_version_file(tensoropt-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES cmake/tensoropt-config.cmake "${PROJECT_BINARY_DIR}/tensoropt-config-version.cmake"
        DESTINATION "${package_folder}")

if(TENSOROPT_TESTS)
  string(TOUPPER "${CMAKE_BUILD_TYPE}" build_type)
  add_test(
    NAME installed_library_test
    COMMAND "${CMAKE_COMMAND}" "-DSOURCE=${PROJECT_SOURCE_DIR}" "-DBUILD=${PROJECT_BINARY_DIR}"
            "-DGENERATOR=${CMAKE_GENERATOR}" "-DCOMPILER=${CMAKE_CXX_COMPILER}"
            "-DFLAGS=${CMAKE_CXX_FLAGS} ${CMAKE_CXX_FLAGS_${build_type}}" "-DLIBRARIES=${ONNX_DIR}/../../.."
            -P "${PROJECT_SOURCE_DIR}/tests/installed_library_test.cmake")
endif()
