// The includes follow the layers of docs/architecture.md.
#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <filesystem>

#include "support/text.h"
#include "tests/helpers/program.h"

using namespace tensoropt;
using namespace tensoropt::test;

namespace {

namespace fs = std::filesystem;

// From the bottom up. A file belongs to the longest of these that its path starts with.
const std::vector<std::string_view> kLayers{"support/",
                                            "ir/",
                                            "passes/target/",
                                            "passes/rewrite/",
                                            "passes/interface/",
                                            "passes/types/",
                                            "passes/lower/",
                                            "passes/simplify/",
                                            "passes/opset/",
                                            "passes/legalize/",
                                            "passes/",
                                            "backends/",
                                            "cmd/"};

ptrdiff_t layer_of(std::string_view path) {
  return std::ranges::find_if(kLayers, [&](std::string_view layer) { return path.starts_with(layer); }) -
         kLayers.begin();
}

bool is_allowed(std::string_view file, std::string_view line) {
  constexpr std::string_view kOwn = "#include \"";
  if (line.starts_with(kOwn)) return layer_of(line.substr(kOwn.size())) <= layer_of(file);
  constexpr std::array kSystem{"#include <unistd", "#include <sys/",    "#include <fcntl", "#include <poll",
                               "#include <spawn",  "#include <csignal", "#include <dlfcn"};
  return file.starts_with("support/") ||
         std::ranges::none_of(kSystem, [&](const char* start) { return line.starts_with(start); });
}

}  // namespace

TEST_CASE("An include that points up the layout, or at the system from above support, is caught") {
  CHECK(is_allowed("passes/rewrite/driver.cpp", R"(#include "passes/target/legality.h")"));
  CHECK_FALSE(is_allowed("passes/target/legality.cpp", R"(#include "passes/rewrite/driver.h")"));
  CHECK_FALSE(is_allowed("passes/rewrite/driver.cpp", R"(#include "passes/pipeline.h")"));
  CHECK_FALSE(is_allowed("ir/graph.cpp", "#include <unistd.h>"));
}

TEST_CASE("No source file has such an include") {
  int files = 0;
  for (const char* folder : {"support", "ir", "passes", "backends", "cmd"}) {
    for (const auto& entry : fs::recursive_directory_iterator(source_path(folder))) {
      if (!entry.is_regular_file()) continue;
      ++files;
      const std::string file = fs::relative(entry.path(), source_path("."));
      for (const std::string& line : split(read_file(entry.path()), '\n')) {
        if (!is_allowed(file, line)) FAIL_CHECK(file << ": " << line);
      }
    }
  }
  CHECK(files > 200);
}
