# What ./dev installs into .env.
name: tensoropt
channels:
  - conda-forge
dependencies:
  - gxx=15.3
  - sysroot_linux-64=2.28 # the oldest glibc that the program runs on; later ones also ask for x86-64-v2
  - cmake=4.4
  - ninja=1.13
  - ccache=4.14
  - libonnx=1.22.0
  - libprotobuf=7.35.1
  - onnxruntime-cpp=1.24.2=*cpu*
  - cli11=2.7.2
  - spdlog=1.17.0
  - catch2=3.16.0
  - nlohmann_json=3.12.0
  - tomlplusplus=3.3.0
  - mimalloc=3.4.1
  - zlib=1.3.2
  - reproc-cpp=14.2
