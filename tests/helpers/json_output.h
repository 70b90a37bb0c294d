// Runs the program and parses what it prints.
#pragma once

#include <catch2/catch_test_macros.hpp>
#include <nlohmann/json.hpp>

#include "tests/helpers/program.h"

namespace tensoropt::test {

inline nlohmann::json json_output(std::vector<std::string> arguments, int status = 0) {
  arguments.insert(arguments.end(), {"--format", "json"});
  const Ran ran = run_tensoropt(arguments);
  INFO(ran.err);
  REQUIRE(ran.status == status);
  return nlohmann::json::parse(ran.out);
}

}  // namespace tensoropt::test
