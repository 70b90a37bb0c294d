find_package(Catch2 3 CONFIG REQUIRED)
find_package(reproc++ CONFIG REQUIRED)

add_library(test_program STATIC helpers/program.cpp)
target_link_libraries(test_program PUBLIC tensoropt_library PRIVATE reproc++)
target_compile_definitions(test_program PRIVATE "TENSOROPT_PROGRAM=\"$<TARGET_FILE:tensoropt>\""
                                                "TENSOROPT_SOURCE=\"${PROJECT_SOURCE_DIR}\"")

file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS *_test.cpp)
file(GLOB helper_sources CONFIGURE_DEPENDS helpers/*.cpp)
list(FILTER helper_sources EXCLUDE REGEX "/program.cpp$")
add_executable(tensoropt_tests ${test_sources} ${helper_sources})
target_link_libraries(tensoropt_tests PRIVATE test_program Catch2::Catch2WithMain nlohmann_json::nlohmann_json
                                              ONNX::onnx protobuf::libprotobuf absl::strings)
add_dependencies(tensoropt_tests tensoropt)
# Optimizing the tests takes far longer than it saves.
target_compile_options(tensoropt_tests PRIVATE -O0)

# One test for each file, so that ctest can run them side by side.
foreach(source IN LISTS test_sources)
  get_filename_component(name "${source}" NAME_WE)
  add_test(NAME ${name} COMMAND tensoropt_tests --filenames-as-tags "[#${name}]")
  # Catch2's status when every case was skipped, as for want of a browser.
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 4)
endforeach()

add_subdirectory(differential)
add_subdirectory(parsers)
