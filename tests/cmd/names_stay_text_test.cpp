// A name from a model must not become markup, a formula, a command or a terminal escape in any format.
#include <algorithm>

#include "ir/onnx/write.h"
#include "support/text.h"
#include "tests/helpers/json_output.h"
#include "tests/helpers/rewriting.h"

using namespace tensoropt;
using namespace tensoropt::test;

namespace {

// The output of a command on a model with one illegal node, whose name, operator and result are all `name`.
std::string output(const std::string& command, const std::string& format, const std::string& name) {
  const TempFolder folder;
  const auto model = model_from("g (float x) => (float y) { y = Relu(x) }");
  Node& node = model->graph.nodes().front();
  node.name = node.op_type = node.output().name = model->graph.name = name;
  write_model(*model, folder.path("a,b:c%.onnx"));
  std::vector<std::string> words{command, folder.path("a,b:c%.onnx"), "--format", format};
  if (command == "diff") words.push_back(source_path("testdata/example.onnx"));
  if (command == "check" || command == "report") words.insert(words.end(), {"--target", "nnapi"});
  const Ran ran = run_tensoropt(words);
  INFO(ran.err);
  CHECK(ran.err.find("##[") == std::string::npos);
  CHECK(ran.status == (command == "check" || command == "diff" ? 1 : 0));
  return ran.out;
}

bool has(const std::string& text, std::string_view part) { return text.find(part) != std::string::npos; }

}  // namespace

TEST_CASE("No format passes on control characters or bytes that are not UTF-8") {
  const std::string name = "bad\x1b[2J\xff\r\n::warning::x\xc2\x9b";
  const auto check_format = [&](const std::string& command, const std::string& format) {
    INFO(command << ' ' << format);
    const std::string text = output(command, format, name);
    CHECK(has(text, "bad"));
    CHECK(!has(text, "\n::warning"));
    CHECK(std::ranges::all_of(text, [](char c) { return c == '\n' || (c >= ' ' && c <= '~'); }));
  };
  for (const char* format : {"table", "json", "markdown", "csv", "html"}) check_format("report", format);
  for (const char* format : {"table", "json", "junit", "github"}) check_format("check", format);
  for (const char* format : {"table", "json", "markdown"}) {
    check_format("inspect", format);
    check_format("diff", format);
  }
}

TEST_CASE("Markup is escaped in XML, HTML and Markdown") {
  CHECK(has(output("check", "junit", "]]></failure>&\""), "]]&gt;&lt;/failure&gt;&amp;&quot;"));
  CHECK(!has(output("report", "html", "\"><marquee>"), "<marquee"));
  CHECK(
      has(output("report", "markdown", "a|*b*[c](https://d)<i>`e`"), R"(| a\|\*b\*\[c\](https\://d)&lt;i&gt;\`e\` |)"));
}

TEST_CASE("The Markdown of inspect and diff holds no markup, mention or command from a model") {
  for (const char* command : {"inspect", "diff"}) {
    const std::string text = output(command, "markdown", "a|*b*<i>@me ##[c](d)");
    CHECK(has(text, R"(a\|\*b\*&lt;i&gt;\@me \#\#\[c\](d))"));
    CHECK(!has(text, "<i>"));
    CHECK(!has(output(command, "table", "##[error]x"), "##["));
  }
}

TEST_CASE("A CSV field is no formula") {
  for (const std::string start : {"=", "+", "-", "@", " ="})
    CHECK(has(output("report", "csv", start + "A1"), ",'" + start + "A1,"));
  CHECK(has(output("report", "csv", "a,\"b"), R"(,"a,""b",)"));
}

TEST_CASE("A name is no workflow command") {
  const std::string annotations = output("check", "github", "x%0A::stop-commands::y");
  CHECK(has(annotations, "a%2Cb%3Ac%25.onnx,title="));
  CHECK(has(annotations, "x%250A::stop-commands::y"));
  CHECK(!has(output("report", "table", "::error::x"), "\n::"));
  for (const char* format : {"table", "json", "junit", "github"})
    CHECK(!has(output("check", format, "##[error]x"), "##["));
  for (const char* format : {"table", "json", "markdown", "csv", "html"})
    CHECK(!has(output("report", format, "##[error]x"), "##["));
}

TEST_CASE("JSON gives a name back as it is") {
  const std::string name = "層\"<##[\n";
  CHECK(nlohmann::json::parse(output("check", "json", name))["models"][0]["violations"][0]["node"] == name);
}
