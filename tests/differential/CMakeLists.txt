file(GLOB fuzz_sources CONFIGURE_DEPENDS *.cpp)
add_executable(tensoropt_fuzz ${fuzz_sources} ../shape_witness.cpp)
target_link_libraries(tensoropt_fuzz PRIVATE test_program CLI11::CLI11)
# Its time goes to the library and to ONNX Runtime, so optimizing it would only slow the build.
target_compile_options(tensoropt_fuzz PRIVATE -O0)

add_test(NAME differential_quick COMMAND tensoropt_fuzz --seed 1 --graphs 1000 --out failures)
