// The manual's lists must match the program's.
#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <filesystem>
#include <fstream>

#include "passes/registry.h"
#include "support/text.h"
#include "tests/helpers/program.h"

using namespace tensoropt;
using namespace tensoropt::test;

namespace {

// Each piece of `text` that follows `opening`, up to the first of the `closing` characters.
std::vector<std::string> pieces(const std::string& text, std::string_view opening, std::string_view closing) {
  std::vector<std::string> found;
  for (size_t at = text.find(opening); at != std::string::npos; at = text.find(opening, at)) {
    at += opening.size();
    found.push_back(text.substr(at, text.find_first_of(closing, at) - at));
  }
  return found;
}

std::vector<std::string> anchors_of(const std::string& page) {
  std::vector<std::string> anchors;
  for (const std::string& heading : pieces(page, "## ", "\n")) {
    std::string& anchor = anchors.emplace_back(lowercase(heading));
    std::erase_if(anchor, [](unsigned char c) { return std::isalnum(c) == 0 && c != ' ' && c != '-'; });
    std::ranges::replace(anchor, ' ', '-');
  }
  return anchors;
}

}  // namespace

TEST_CASE("The manual lists the passes, in order") {
  std::vector<std::string> names;
  for (const Pass* pass : all_passes()) names.emplace_back(pass->name);
  const std::string page = read_file(source_path("docs/passes.md"));
  CHECK(pieces(page.substr(0, page.find("\n## ")), "\n| `", "`") == names);
}

TEST_CASE("The manual names every option and every target") {
  const std::string options = read_file(source_path("docs/command-line.md"));
  const std::vector<std::string> offered = pieces(run_tensoropt({"--help"}).out, "  --", " ,\n");
  REQUIRE(offered.size() > 20);
  for (const std::string& name : offered) {
    INFO(name);
    CHECK(options.find(cat("`--", name, '`')) != std::string::npos);
  }
  const std::string targets = read_file(source_path("docs/targets.md"));
  for (const std::string& name : builtin_profile_names()) {
    INFO(name);
    CHECK(targets.find(cat('`', name, '`')) != std::string::npos);
  }
}

TEST_CASE("The manual's table of lowerings is the program's") {
  const std::string table = run_tensoropt({"report", "--lowerings", "--format=markdown"}).out;
  const std::string path = source_path("docs/lowerings-table.md");
  const std::string page =
      "# Table of lowerings\n\nWritten by `./dev regenerate`. [Lowering](lowering.md) explains it.\n\n" + table;
  if (std::getenv("TENSOROPT_REGENERATE") != nullptr) std::ofstream(path) << page;
  CHECK(read_file(path) == page);
}

TEST_CASE("The manual's links lead somewhere") {
  std::vector<std::filesystem::path> pages{source_path("README.md")};
  for (const auto& entry : std::filesystem::directory_iterator(source_path("docs"))) {
    if (entry.path().extension() == ".md") pages.push_back(entry.path());
  }
  for (const auto& page : pages) {
    for (const std::string& link : pieces(read_file(page), "](", ")")) {
      INFO(page.filename().string() << " links to " << link);
      if (link.starts_with("https://")) continue;
      const std::vector<std::string> parts = split(link, '#');
      const std::filesystem::path file = link.starts_with('#') ? page : page.parent_path() / parts[0];
      REQUIRE(std::filesystem::exists(file));
      if (link.find('#') != std::string::npos) CHECK(std::ranges::count(anchors_of(read_file(file)), parts.back()) > 0);
    }
  }
}
