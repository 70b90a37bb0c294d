cmake_minimum_required(VERSION 3.25)
set(CMAKE_OSX_DEPLOYMENT_TARGET 14.0 CACHE STRING "The oldest macOS to run on, as the wheel's tag has it")
project(tensoropt VERSION 0.1.0 LANGUAGES CXX)

option(TENSOROPT_TESTS "Build the tests" ON)
option(TENSOROPT_UNITY "Compile a folder at a time: faster from scratch, slower after an edit" OFF)
option(TENSOROPT_FUZZERS "Build the fuzzers of the parsers too, which needs Clang" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

find_package(Protobuf CONFIG REQUIRED)
find_package(ONNX 1.22 CONFIG REQUIRED)
find_package(absl CONFIG REQUIRED)
find_package(mimalloc CONFIG REQUIRED)
find_package(CLI11 CONFIG REQUIRED)
find_package(spdlog CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)
find_package(tomlplusplus CONFIG REQUIRED)
find_package(ZLIB REQUIRED)
find_package(Threads REQUIRED)
# ONNX Runtime is loaded on first need, so only its header and its place are wanted.
find_path(ONNXRUNTIME_INCLUDE_DIR onnxruntime_cxx_api.h PATH_SUFFIXES onnxruntime/core/session onnxruntime REQUIRED)
find_library(ONNXRUNTIME_LIBRARY onnxruntime REQUIRED)

add_compile_options(-Wall -Wextra -Wno-missing-field-initializers)
add_link_options("LINKER:$<IF:$<PLATFORM_ID:Darwin>,-dead_strip_dylibs,--as-needed>")
if(TENSOROPT_FUZZERS)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()

add_executable(generate_schemas ir/onnx/generate_schemas.cpp)
target_include_directories(generate_schemas PRIVATE "${PROJECT_SOURCE_DIR}")
target_link_libraries(generate_schemas PRIVATE ONNX::onnx protobuf::libprotobuf)
target_compile_options(generate_schemas PRIVATE -O0)
add_custom_command(
  OUTPUT schema_table.cpp
  COMMAND generate_schemas schema_table.cpp
  DEPENDS generate_schemas)

file(GLOB_RECURSE embedded_files CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}" targets/*.toml)
list(TRANSFORM embedded_files PREPEND "${PROJECT_SOURCE_DIR}/" OUTPUT_VARIABLE embedded_paths)
add_custom_command(
  OUTPUT embedded_files.cpp
  COMMAND "${CMAKE_COMMAND}" "-DROOT=${PROJECT_SOURCE_DIR}" "-DFILES=${embedded_files}" -DOUTPUT=embedded_files.cpp
          -P "${PROJECT_SOURCE_DIR}/cmake/embed.cmake"
  DEPENDS ${embedded_paths} cmake/embed.cmake
  VERBATIM)

file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS support/*.cpp ir/*.cpp passes/*.cpp backends/*.cpp)
list(FILTER library_sources EXCLUDE REGEX "generate_schemas")
add_library(tensoropt_library STATIC ${library_sources} schema_table.cpp embedded_files.cpp)
set_target_properties(tensoropt_library PROPERTIES OUTPUT_NAME tensoropt)
target_include_directories(tensoropt_library PUBLIC "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>")
target_include_directories(tensoropt_library SYSTEM PRIVATE "${ONNXRUNTIME_INCLUDE_DIR}")
target_link_libraries(
  tensoropt_library PRIVATE ONNX::onnx protobuf::libprotobuf nlohmann_json::nlohmann_json tomlplusplus::tomlplusplus
                            absl::flat_hash_map absl::flat_hash_set absl::strings ZLIB::ZLIB Threads::Threads ${CMAKE_DL_LIBS})
set_source_files_properties(ir/runtime/session.cpp PROPERTIES COMPILE_DEFINITIONS
                                                              "TENSOROPT_ONNXRUNTIME=\"${ONNXRUNTIME_LIBRARY}\"")

file(GLOB_RECURSE program_sources CONFIGURE_DEPENDS cmd/*.cpp)
add_executable(tensoropt ${program_sources})
target_link_libraries(tensoropt PRIVATE tensoropt_library CLI11::CLI11 spdlog::spdlog nlohmann_json::nlohmann_json)
target_link_libraries(tensoropt PRIVATE mimalloc tomlplusplus::tomlplusplus absl::strings)
target_compile_definitions(tensoropt PRIVATE TENSOROPT_VERSION="${PROJECT_VERSION}")

include(cmake/unity.cmake)

if(TENSOROPT_TESTS)
  enable_testing()
  add_subdirectory(tests)
  if(TENSOROPT_FUZZERS)
    include(cmake/fuzzing.cmake)
  endif()
endif()

include(cmake/install.cmake)
