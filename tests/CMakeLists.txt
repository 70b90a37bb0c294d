find_package(Catch2 3 CONFIG REQUIRED)

file(GLOB test_sources CONFIGURE_DEPENDS *.cpp)
add_executable(tensoropt_tests ${test_sources})
target_link_libraries(tensoropt_tests PRIVATE tensoropt_library Catch2::Catch2WithMain nlohmann_json::nlohmann_json
                                              ONNX::onnx protobuf::libprotobuf)
add_dependencies(tensoropt_tests tensoropt)
# Optimizing the tests takes far longer than it saves.
target_compile_options(tensoropt_tests PRIVATE -O0)
set_source_files_properties(
  program.cpp PROPERTIES COMPILE_DEFINITIONS
                         "TENSOROPT_PROGRAM=\"$<TARGET_FILE:tensoropt>\";TENSOROPT_SOURCE=\"${PROJECT_SOURCE_DIR}\"")

# One test for each file, so that ctest can run them side by side.
foreach(source IN LISTS test_sources)
  get_filename_component(name "${source}" NAME_WE)
  if(name MATCHES "_test$")
    add_test(NAME ${name} COMMAND tensoropt_tests --filenames-as-tags "[#${name}]")
  endif()
endforeach()

if(EXISTS "${CMAKE_CURRENT_SOURCE_DIR}/differential/CMakeLists.txt")
  add_subdirectory(differential)
endif()
