// For the tests of reading, writing and the command line.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tests/helpers/program.h"

namespace tensoropt::test {

bool contains(std::string_view text, std::string_view part);
// Sorted, with spaces between.
std::string names_in(const std::string& folder);

// A shell script, run in `folder`, in which `tensoropt` is the program and $0 is its path.
Ran run_script(const TempFolder& folder, const std::string& script);

// ONNX text at opset 18.
std::string write_graph(const TempFolder& folder, std::string_view name, std::string_view graph);

// A binary model of y = op(x, w), with w full of `value`, and before it a weight that nothing reads.
// Both are in the file `data_name` beside it.
std::string write_external_model(const TempFolder& folder, const std::string& name, const std::string& data_name,
                                 std::string_view op = "Add", float value = 2);
// "Add 2" for that model; why not, if it cannot be read.
std::string op_and_weight(const std::string& path);

}  // namespace tensoropt::test
