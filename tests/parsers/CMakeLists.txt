file(GLOB fuzzer_sources CONFIGURE_DEPENDS *_fuzzer.cpp)

add_library(parser_fuzzer_entry OBJECT EXCLUDE_FROM_ALL entry.cpp)
target_link_libraries(parser_fuzzer_entry PUBLIC tensoropt_library)

if(NOT TENSOROPT_FUZZERS)
  # Never built; it gives clang-tidy their flags.
  target_sources(parser_fuzzer_entry PRIVATE ${fuzzer_sources})
  return()
endif()

add_custom_target(parser_fuzzers)
foreach(source IN LISTS fuzzer_sources)
  get_filename_component(name "${source}" NAME_WE)
  add_executable(${name} "${source}")
  target_link_libraries(${name} PRIVATE parser_fuzzer_entry test_program)
  target_link_options(${name} PRIVATE -fsanitize=fuzzer)
  add_dependencies(parser_fuzzers ${name} tensoropt)
  string(REPLACE "_fuzzer" "" parser ${name})
  add_test(NAME ${name} COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/run" "${PROJECT_BINARY_DIR}" ${parser} -runs=0)
endforeach()
