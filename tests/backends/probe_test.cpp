#include <sys/stat.h>

#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <filesystem>
#include <fstream>
#include <thread>

#include "ir/onnx/read.h"
#include "ir/runtime/npz.h"
#include "ir/runtime/npz_writer.h"
#include "passes/pipeline.h"
#include "support/errors.h"
#include "support/staging.h"
#include "support/text.h"
#include "tests/helpers/files.h"

using namespace tensoropt;
using namespace tensoropt::test;
using Catch::Matchers::ContainsSubstring;

namespace {

// ONNX Runtime with some faults, behind two named pipes.
class FaultyBackend {
 public:
  FaultyBackend() {
    REQUIRE(mkfifo(requests_.c_str(), 0600) == 0);
    REQUIRE(mkfifo(answers_.c_str(), 0600) == 0);
    thread_ = std::thread([this] {
      for (std::string line; std::getline(std::ifstream(requests_), line) && line != "stop";) {
        const std::string answer = run(split(line, '\t'));
        std::ofstream(answers_) << answer << '\n';
      }
    });
  }
  FaultyBackend(const FaultyBackend&) = delete;
  FaultyBackend& operator=(const FaultyBackend&) = delete;
  ~FaultyBackend() {
    std::ofstream(requests_) << "stop\n";
    thread_.join();
  }

  // It relays a line of paths, and acts out the answer.
  std::string command(bool serves) const {
    const std::string relay =
        cat(" > '", requests_, "'; answer=$(cat '", answers_,
            "'); case $answer in crash) kill -KILL $$;; hang) sleep 600;; esac; echo \"$answer\"");
    return serves ? cat(R"(while read -r line; do echo "$line")", relay, "; done")
                  : cat(R"(printf '%s\t%s\t%s\n' {model} "{inputs}" {outputs})", relay, "; [ \"$answer\" = ok ]");
  }

 private:
  static std::string run(const std::vector<std::string>& paths) {
    const auto model = read_model(paths[0]);
    analyze(*model, {});
    bool is_wrong = false;
    for (const Node& node : model->graph.nodes()) {
      if (node.op == Op::Tanh) return "error: unknown operator";
      if (node.op == Op::Relu && node.input(0).rank() > 5) return "error: too many dims";
      if (node.op == Op::Relu && node.input(0).is_scalar()) return "crash";
      if (node.op == Op::Cos && node.input(0).is_scalar() && node.input(0).constant() != nullptr) return "hang";
      if (node.op == Op::Reshape && node.output().is_scalar()) return "error: empty shape";
      is_wrong |= node.op == Op::Sub && node.input(0).rank() != node.input(1).rank();
    }
    Session session = Session::from_file(paths[0]);
    Feed outputs;
    for (RunValue& value : session.run(read_npz(paths[1]))) {
      Tensor& tensor = value.tensor;
      if (is_wrong) tensor = Tensor::from_doubles(tensor.elem, tensor.dims, std::vector<double>(tensor.count(), 77));
      outputs.emplace(session.output_names()[outputs.size()], value);
    }
    write_file(paths[2], encode_npz(outputs));
    return "ok";
  }

  TempFolder folder_;
  std::string requests_ = folder_.path("requests");
  std::string answers_ = folder_.path("answers");
  std::thread thread_;
};

Ran probe(const FaultyBackend& backend, bool serves, std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), {"probe", "--run", backend.command(serves)});
  if (serves) arguments.emplace_back("--serve");
  return run_tensoropt(arguments);
}

}  // namespace

TEST_CASE("probe finds a backend's faults, and no others") {
  const bool serves = GENERATE(false, true);
  const FaultyBackend backend;
  const TempFolder folder;
  const std::string path = folder.path("npu.toml");
  const Ran ran = probe(backend, serves,
                        {"-o", path, "--ops", "relu,Reshape,Sub,Tanh,Neg", "--source", "NPU \"1\"", "--work-dir",
                         folder.path("it's here")});
  INFO(ran.err);
  REQUIRE(ran.status == 0);
  INFO(read_file(path));
  CHECK_THAT(ran.err, ContainsSubstring("[1/5]"));
  CHECK_THAT(ran.out, ContainsSubstring("breaks 0"));

  const Profile profile = load_profile(path);
  CHECK(profile.name == "npu");
  CHECK(profile.wrap == WrapStyle::kSqueeze);
  CHECK(profile.unlisted == Unlisted::kUnknown);
  CHECK(profile.operators.at("Tanh").absent);
  const OperatorProfile& relu = profile.operators.at("Relu");
  CHECK(relu.limits.max_rank == 5);
  CHECK(relu.operands.at({0}).limits.scalar == ScalarSupport::kNo);
  CHECK(relu.provenance.evidence == Evidence::kMeasured);
  CHECK_THAT(relu.provenance.source, ContainsSubstring("NPU \"1\""));
  CHECK_THAT(relu.operands.at({0}).provenance.reason, ContainsSubstring("crash"));
  CHECK(profile.operators.at("Sub").operands.at({1}).limits.broadcast == BroadcastForm::kSameRank);
  const OperatorProfile& neg = profile.operators.at("Neg");
  CHECK(neg.limits.scalar == ScalarSupport::kYes);
  CHECK(neg.operands.empty());
  CHECK_FALSE(neg.limits.max_rank);
}

TEST_CASE("A hang of the backend is a result") {
  const bool serves = GENERATE(false, true);
  const FaultyBackend backend;
  const Ran ran = probe(backend, serves, {"-o", "-", "--ops", "Cos", "--timeout", "5"});
  INFO(ran.err);
  REQUIRE(ran.status == 0);
  const OperandProfile operand = parse_profile(ran.out, "out.toml").operators.at("Cos").operands.at({0});
  CHECK(operand.limits.scalar == ScalarSupport::kComputedOnly);
  CHECK_THAT(operand.provenance.reason, ContainsSubstring("timeout"));
}

TEST_CASE("probe writes no profile from a command that cannot work") {
  const TempFolder folder;
  const auto fails_with = [&](std::vector<std::string> arguments, const std::string& message) {
    arguments.insert(arguments.begin(), {"probe", "-o", folder.path("t.toml")});
    const Ran ran = run_tensoropt(arguments);
    CHECK(ran.status == 2);
    CHECK_THAT(ran.err, ContainsSubstring(message));
    CHECK_FALSE(std::filesystem::exists(folder.path("t.toml")));
  };
  const std::string paths = " {model} {inputs} {outputs}";
  fails_with({}, "--run");
  fails_with({"--run", "true {model} {inputs}"}, "lacks {outputs}");
  fails_with({"--run", "true" + paths, "--serve"}, "standard input");
  fails_with({"--run", "true" + paths}, "wrote no outputs");
  fails_with({"--run", "true", "--serve"}, "without an answer");
  fails_with({"--run", "echo no driver >&2; false" + paths}, "no driver");
  fails_with({"--run", "cp {model} {outputs} # {inputs}"}, "unreadable outputs");
  fails_with({"--run", "true" + paths, "--ops", "Reluu"}, "'Relu'");
  fails_with({"--run", "true" + paths, "--timeout", "0"}, "--timeout");
}

TEST_CASE("The failures of a backend that broke down are not kept") {
  const TempFolder folder;
  const FaultyBackend backend;
  // While the file "flaky" is there, it runs one case and no more.
  const std::string command =
      cat("cd '", folder.path(), "'; [ -e lost ] && exit 1; [ -e flaky ] && touch lost; ", backend.command(false));
  const std::vector<std::string> arguments{"probe", "--run", command, "--ops", "Neg", "--work-dir", folder.path("work"),
                                           "-o",    "-"};
  folder.write("flaky", "");
  REQUIRE(run_tensoropt(arguments).status == 2);
  for (const char* name : {"flaky", "lost"}) std::filesystem::remove(folder.path(name));
  const Ran ran = run_tensoropt(arguments);
  REQUIRE(ran.status == 0);
  CHECK_FALSE(parse_profile(ran.out, "out.toml").operators.at("Neg").absent);
}

TEST_CASE("A signal to probe ends its command too") {
  const TempFolder folder;
  // The reader of the pipe ends only when the command, which holds its other end, does.
  const Ran ran = run_script(folder, R"(mkfifo pipe
    "$0" probe --serve --run 'exec sleep 60 > pipe' -o t.toml & probe=$!
    exec 3< pipe; kill $probe; timeout 30 cat <&3)");
  CHECK(ran.status == 0);
}

TEST_CASE("An .npz archive reads back as it was written") {
  Feed arrays;
  arrays["a/b é"].tensor = Tensor::from_doubles(ElemType::kFloat16, {2, 1}, std::vector{0.5, -2.0});
  arrays["scalar"].tensor = Tensor::from_ints(ElemType::kInt64, {}, Ints{-7});
  arrays["flags"].tensor = Tensor::from_ints(ElemType::kBool, {2}, Ints{1, 0});
  arrays["empty"].tensor = Tensor::from_ints(ElemType::kUint8, {0, 3}, Ints{});
  const Feed read = parse_npz(encode_npz(arrays));
  CHECK(read.size() == arrays.size());
  for (const auto& [name, value] : arrays) CHECK(read.at(name).tensor.same_value(value.tensor));
  arrays["odd"].tensor = Tensor::from_doubles(ElemType::kBfloat16, {}, std::vector{1.0});
  CHECK_THROWS_AS(encode_npz(arrays), InputError);
}
