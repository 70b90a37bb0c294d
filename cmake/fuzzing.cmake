# The build with libFuzzer's coverage. Clang spends half its time on headers, so they are compiled once.
target_compile_options(tensoropt_library PRIVATE -O1)
foreach(target tensoropt_library tensoropt tensoropt_tests tensoropt_fuzz)
  target_precompile_headers(${target} PRIVATE <algorithm> <chrono> <filesystem> <map> <unordered_map> <unordered_set>
                            [["passes/rewrite/rewriter.h"]] [["support/text.h"]])
  # For ccache.
  target_compile_options(${target} PRIVATE "SHELL:-Xclang -fno-pch-timestamp")
endforeach()
target_precompile_headers(tensoropt_tests PRIVATE <catch2/catch_test_macros.hpp>)
