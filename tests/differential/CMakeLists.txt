file(GLOB fuzz_sources CONFIGURE_DEPENDS *.cpp)
add_executable(tensoropt_fuzz ${fuzz_sources} ../helpers/shape_witness.cpp ../../cmd/allocator.cpp)
target_link_libraries(tensoropt_fuzz PRIVATE test_program CLI11::CLI11 mimalloc ONNX::onnx protobuf::libprotobuf)

add_test(NAME differential_quick COMMAND tensoropt_fuzz --seed 1 --graphs 1000 --out failures)
