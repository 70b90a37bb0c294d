# What ./dev sanitize and ./dev fuzz-parsers install into .cache/clang. libFuzzer needs Clang.
name: tensoropt-clang
channels:
  - conda-forge
dependencies:
  - clang-22=22.1.0
  - compiler-rt22=22.1.0
  - llvm-tools-22=22.1.0  # names the functions in a report
