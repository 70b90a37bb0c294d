// Runs the cases in testdata/cases and testdata/traps. `./dev regenerate` rewrites what they expect.
#include <onnx/checker.h>

#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>
#include <set>

#include "backends/verification.h"
#include "ir/onnx/encode.h"
#include "ir/onnx/read.h"
#include "ir/onnx/write.h"
#include "passes/lower/table.h"
#include "support/text.h"
#include "tests/helpers/program.h"
#include "tests/helpers/rewriting.h"
#include "tests/helpers/text_case.h"

using namespace tensoropt;
using namespace tensoropt::test;

namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

std::vector<std::string> cases_in(std::string_view folder) {
  std::vector<std::string> paths;
  for (const auto& entry : fs::recursive_directory_iterator(source_path(folder))) {
    if (entry.is_regular_file() && entry.path().stem().extension() != ".expected") paths.push_back(entry.path());
  }
  std::ranges::sort(paths);
  return paths;
}

bool passes_checker(const std::string& bytes) try {
  onnx::ModelProto proto;
  REQUIRE(proto.ParseFromString(bytes));
  onnx::checker::check_model(proto, true);
  return true;
} catch (const std::runtime_error&) {
  return false;
}

// The expected files are GCC's. Clang evaluates the operands of a formula, and so emits nodes, in another order.
std::string comparable(const std::string& text) {
#ifdef __clang__
  std::vector<std::string> operators = split(operators_of(*model_from(text)), ' ');
  std::ranges::sort(operators);
  return join(operators, " ");
#else
  return text;
#endif
}

class Run {
 public:
  explicit Run(const std::string& path) : path_(path), case_(path), flags_(case_.words("flags")) {
    if (!case_.profile().empty()) flags_.insert(flags_.end(), {"--target", folder_.write("t.toml", case_.profile())});
  }

  // False if the model was refused.
  bool check() {
    const Ran ran = optimize(path_, result_, flags_);
    INFO(ran.err);
    for (const std::string& words : case_.lines("says")) CHECK(ran.err.find(words) != std::string::npos);
    if (ran.status == 1 && case_.has("may-refuse")) return false;
    REQUIRE(ran.status == 0);
    const Json summary = Json::parse(ran.out);
    const auto result = read_model(result_);
    INFO("it became: " << operators_of(*result));
    check_form(summary, *result);
    check_results(summary, *result);
    CHECK(optimize(result_, folder_.path("again.onnx"), flags_).status == 0);
    const bool is_settled = read_file(result_) == read_file(folder_.path("again.onnx"));
    CHECK(is_settled);
    return true;
  }

  std::string result_text() const {
    const std::string text = folder_.path("result.onnxtxt");
    write_model(*read_model(result_), text);
    return read_file(text);
  }

 private:
  static Ran optimize(const std::string& from, const std::string& to, std::vector<std::string> flags) {
    flags.insert(flags.end(), {from, "-o", to, "--format=json"});
    return run_tensoropt(flags);
  }

  int64_t limit(const std::string& key) const { return case_.has(key) ? std::stoll(case_.lines(key)[0]) : INT64_MAX; }

  void check_form(const Json& summary, Model& result) const {
    for (const std::string& rule : case_.words("rule")) {
      INFO(rule);
      CHECK(summary["rules"].contains(rule));
    }
    if (case_.has("unchanged")) CHECK(structure_of(result) == structure_of(case_.model()));
    if (!case_.has("unchanged") && !case_.has("says")) CHECK(summary["violations"].empty());
    int64_t nodes = 0;
    for_each_node(result, [&](const Node& node) { nodes += node.op != Op::Constant ? 1 : 0; });
    CHECK(nodes <= limit("max-nodes"));
    CHECK(std::ssize(read_file(result_)) <= limit("max-bytes"));
    CHECK((passes_checker(read_file(result_)) || !passes_checker(encode_model(case_.model()).to_string())));
    if (case_.profile().empty() || !case_.has("rule")) return;
    // The near miss of every lowering: a target that takes the node.
    const Json untargeted = Json::parse(optimize(path_, folder_.path("plain.onnx"), case_.words("flags")).out);
    CHECK_FALSE(untargeted["rewrites"].contains("lower-operators"));
  }

  void check_results(const Json& summary, Model& result) const {
    if (case_.lines("check") == std::vector<std::string>{"form"}) return;
    Tolerance tolerance{.ignore_values = case_.has("check")};
    for (const Json& each : summary["approximations"])
      tolerance.allowance += each["bound"].is_null() ? 0 : each["bound"].get<double>();
    const std::vector<Feed> feeds = case_.feeds();
    // Where the outputs are stated, the runtime is not trusted with the original.
    if (!case_.has("expect") && (feeds.empty() || case_.profile().empty())) {
      const Verification verification =
          verify_models(path_, result_, {.tolerance = {.allowance = tolerance.allowance}});
      INFO(verification.problem);
      CHECK(verification.verdict == Verification::Verdict::kEqual);
    }
    for (size_t run = 0; run < feeds.size(); ++run) {
      const std::vector<RunValue> wanted =
          case_.has("expect") ? case_.expected_outputs().at(run)
                              : Session::from_bytes(encode_model(case_.model()).to_string()).run(feeds[run]);
      for (const auto mode : {Session::Optimizations::kOff, Session::Optimizations::kOn}) {
        if (mode == Session::Optimizations::kOn && !case_.has("runtime")) continue;
        const std::vector<RunValue> got = Session::from_bytes(encode_model(result).to_string(), mode).run(feeds[run]);
        REQUIRE(got.size() == wanted.size());
        for (size_t i = 0; i < got.size(); ++i) {
          const std::string mismatch = compare_values(wanted[i], got[i], tolerance).mismatch;
          INFO(mismatch);
          CHECK(mismatch.empty());
        }
      }
    }
  }

  std::string path_;
  TextCase case_;
  TempFolder folder_;
  std::vector<std::string> flags_;
  std::string result_ = folder_.path("result.onnx");
};

}  // namespace

TEST_CASE("Each text case keeps its results, and becomes what is expected") {
  for (const std::string& path : cases_in("testdata/cases")) {
    INFO(path);
    Run run(path);
    bool is_written = false;
    CHECK_NOTHROW(is_written = run.check());
    if (!is_written || TextCase(path).has("unchanged")) continue;
    const std::string expected = fs::path(path).replace_extension(".expected.onnxtxt");
    if (std::getenv("TENSOROPT_REGENERATE") != nullptr) std::ofstream(expected) << run.result_text();
    CHECK(comparable(run.result_text()) == comparable(read_file(expected)));
  }
}

TEST_CASE("The traps keep their results and meet their limits") {
  const auto traps = cases_in("testdata/traps");
  REQUIRE(traps.size() > 50);
  for (const std::string& path : traps) {
    INFO(path);
    CHECK(Run(path).check());
  }
}

TEST_CASE("Every lowering has a text case") {
  std::set<std::string> tested;
  for (const std::string& path : cases_in("testdata/cases"))
    std::ranges::copy(TextCase(path).words("rule"), std::inserter(tested, tested.end()));
  for (const Spelling& row : lowerings()) {
    INFO(row.name);
    CHECK(tested.contains(std::string(row.name)));
  }
}
