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

# Only the headers that are meant for users, and a forwarding header at each path that was released and has moved.
file(STRINGS cmake/installed_headers.txt installed_headers REGEX "^[^#]")
foreach(header IN LISTS installed_headers)
  cmake_path(GET header PARENT_PATH folder)
  install(FILES "${header}" DESTINATION "${header_folder}/${folder}")
endforeach()
file(STRINGS cmake/moved_headers.txt moved_headers REGEX "^[^#]")
foreach(row IN LISTS moved_headers)
  string(REPLACE " " ";" successors "${row}")
  list(POP_FRONT successors header)
  list(TRANSFORM successors REPLACE ".+" "#include \"\\0\"\n")
  string(JOIN "" includes ${successors})
  file(CONFIGURE OUTPUT "forwarding/${header}" CONTENT "// This header has moved.\n#pragma once\n${includes}")
endforeach()
install(DIRECTORY "${PROJECT_BINARY_DIR}/forwarding/" DESTINATION "${header_folder}")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS cmake/installed_headers.txt cmake/moved_headers.txt)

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
            -P "${PROJECT_SOURCE_DIR}/tests/project/installed_library_test.cmake")
endif()
