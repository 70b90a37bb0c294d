# The library is static, so its users link what it links.
include(CMakeFindDependencyMacro)
find_dependency(Protobuf CONFIG)
find_dependency(absl CONFIG)
find_dependency(ONNX 1.22 CONFIG)
find_dependency(nlohmann_json CONFIG)
find_dependency(tomlplusplus CONFIG)
find_dependency(ZLIB)
find_dependency(Threads)

include("${CMAKE_CURRENT_LIST_DIR}/tensoropt-targets.cmake")
