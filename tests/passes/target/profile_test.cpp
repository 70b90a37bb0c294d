#include "passes/target/profile.h"

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <map>

#include "passes/target/scalar_support.h"
#include "support/errors.h"
#include "support/text.h"
#include "tests/helpers/program.h"

using namespace tensoropt;
using namespace tensoropt::test;

namespace {

std::string mistake_in(std::string_view text, const std::string& path = "p.toml") {
  try {
    parse_profile(text, path);
  } catch (const InputError& error) {
    return error.what();
  }
  return "no mistake";
}

std::string verdict(const Profile& profile, const std::string& op) {
  return std::string(kVerdicts[static_cast<size_t>(scalar_support(op, Legality(profile)).verdict)]);
}

std::string dump_path() { return source_path("testdata/chromium-153-opSupportLimits.json"); }

const Limits& operand_limits(const Profile& profile, const std::string& op, size_t index, bool is_output = false) {
  return profile.operators.at(op).operands.at({index, is_output}).limits;
}

// The WebNN working group's table, by WebNN's names. It leaves reshape, expand, transpose, pad and slice open.
std::map<std::string, std::string> working_group_table() {
  std::map<std::string, std::string> table;
  for (const std::string& name : split("cast clamp abs ceil cos erf exp floor identity log neg reciprocal sign sin "
                                       "sqrt tan add sub mul div max min pow "
                                       "equal greater greaterOrEqual lesser lesserOrEqual logicalNot logicalAnd "
                                       "logicalOr logicalXor elu gelu hardSigmoid hardSwish leakyRelu prelu relu "
                                       "sigmoid softplus softsign tanh where reduceL1 reduceL2 reduceLogSum "
                                       "reduceLogSumExp reduceMax reduceMean reduceMin reduceProduct reduceSum "
                                       "reduceSumSquare layerNormalization",
                                       ' '))
    table[name] = "yes";
  for (const std::string& name : split(
           "argMin argMax batchNormalization concat gather gatherElements scatterElements softmax split conv2d "
           "convTranspose2d "
           "instanceNormalization averagePool2d l2Pool2d maxPool2d resample2d gru lstm gemm matmul triangular gatherND",
           ' '))
    table[name] = "no";
  table["scatterND"] = "partly";
  return table;
}

void check_against_table(const std::string& target, const std::map<std::string, std::string>& differences) {
  auto expected = working_group_table();
  for (const auto& [name, answer] : differences) expected[name] = answer;
  const Legality legality(load_profile(target));
  std::map<std::string, std::string> found;
  for (const std::string& op : standard_operators()) {
    const OperatorSupport support = scalar_support(op, legality);
    if (!expected.contains(support.native)) continue;
    INFO(target << ' ' << op);
    found[support.native] = kVerdicts[static_cast<size_t>(support.verdict)];
    CHECK(found[support.native] == expected[support.native]);
    CHECK(support.provenance.evidence == Evidence::kDocumented);
  }
  CHECK(found == expected);
}

}  // namespace

TEST_CASE("Every built-in profile has a reason for each verdict, and a source for each fact") {
  REQUIRE(builtin_profile_names().size() >= 12);
  for (const std::string& name : builtin_profile_names()) {
    const Legality legality(load_profile(name));
    CHECK(legality.profile().name == name);
    CHECK(!legality.profile().description.empty());
    for (const std::string& op : standard_operators()) {
      INFO(name << ' ' << op);
      const OperatorSupport support = scalar_support(op, legality);
      const bool has_evidence = support.provenance.evidence != Evidence::kNone;
      CHECK(!support.provenance.reason.empty());
      if (name != "no-scalars") CHECK(has_evidence == (support.verdict != Verdict::kUnknown));
      if (has_evidence) CHECK(!support.provenance.source.empty());
    }
  }
}

TEST_CASE("The documented profiles state their backends' main limits") {
  CHECK(Legality(load_profile("onnx")).allows_everything());
  CHECK(load_profile("caffe2").broadcast() == BroadcastForm::kFlag);
  CHECK(load_profile("stablehlo").broadcast() == BroadcastForm::kExplicit);
  CHECK(load_profile("tosa").broadcast() == BroadcastForm::kSameRank);
  CHECK(load_profile("coreml").limits.max_rank == 5);
  CHECK(load_profile("directml").limits.max_rank == 8);
  CHECK(load_profile("tensorrt").max_opset == 24);
  CHECK(load_profile("nnapi").wrap == WrapStyle::kLift);
  CHECK(load_profile("qnn").static_shapes);
  CHECK(load_profile("ncnn").operators.at("Cast").absent);
  CHECK(verdict(load_profile("tosa"), "Transpose") == "no");
  CHECK(verdict(load_profile("no-scalars"), "Relu") == "no");
  CHECK(verdict(load_profile("no-scalars"), "Reshape") == "yes");
}

TEST_CASE("The WebNN targets agree with the working group's table") {
  check_against_table("webnn-strict",
                      {{"reshape", "yes"}, {"expand", "yes"}, {"transpose", "no"}, {"pad", "no"}, {"slice", "no"}});
  std::map<std::string, std::string> today{
      {"reshape", "yes"},     {"expand", "yes"},         {"transpose", "yes"},
      {"pad", "yes"},         {"slice", "yes"},          {"gather", "partly"},
      {"tile", "yes"},        {"quantizeLinear", "yes"}, {"dequantizeLinear", "yes"},
      {"cumulativeSum", "no"}};
  check_against_table("webnn", today);
  today["scatterND"] = "no";
  check_against_table(dump_path(), today);
}

TEST_CASE("What nobody measured or documented is unknown, unless ONNX settles it") {
  const Profile litert = load_profile(source_path("tests/project/released/targets/litert.toml"));
  CHECK(verdict(litert, "Tanh") == "unknown");
  CHECK(verdict(litert, "Squeeze") == "unknown");
  CHECK(verdict(litert, "Range") == "unknown");
  CHECK(scalar_support("Hardmax", Legality(litert)).provenance.reason == "needs an axis");
  CHECK(verdict(parse_profile("unlisted = 'unknown'", "p.toml"), "Relu") == "unknown");
  CHECK(verdict(load_profile("onnx"), "com.example.Thing") == "unknown");
  CHECK(scalar_support("Gelu", Legality(load_profile("caffe2"))).absent);
}

TEST_CASE("A limit on some operands is partly") {
  CHECK(verdict(load_profile("onnx"), "Gather") == "partly");
  CHECK(verdict(parse_profile("[ops.Add]\noperands.B.scalar = false", "p.toml"), "Add") == "partly");
  CHECK(verdict(parse_profile("[ops.Add]\nscalar = 'constant'", "p.toml"), "Add") == "partly");
  CHECK(verdict(parse_profile("[ops.Reshape]\noperands.output0.scalar = false", "p.toml"), "Reshape") == "partly");
}

TEST_CASE("A fact keeps its own evidence when another profile extends it") {
  const Legality legality(parse_profile(
      "extends = 'webnn'\n[ops.Relu]\nscalar = false\n[ops.Gather]\noperands.indices.max_rank = 2", "p.toml"));
  CHECK(scalar_support("Relu", legality).provenance.evidence == Evidence::kNone);
  CHECK(scalar_support("Gather", legality).operands[1].provenance.evidence == Evidence::kDocumented);
}

TEST_CASE("A mistake is reported with its line and a suggestion") {
  CHECK(mistake_in("format = 1\nmax_rnak = 5") == "p.toml:2: unknown key 'max_rnak'; did you mean 'max_rank'?");
  CHECK(mistake_in("[ops.Sofmax]") == "p.toml:1: ONNX has no operator 'Sofmax'; did you mean 'Softmax'?");
  CHECK(mistake_in("[ops.Gather]\noperands.indexes.scalar = false") ==
        "p.toml:2: the operator has no operand 'indexes'; did you mean 'indices'?");
  CHECK(mistake_in("[ops.Relu]\noperands.input7.scalar = false").starts_with("p.toml:2: the operator has no operand"));
  CHECK(mistake_in("broadcast = 'explict'") == "p.toml:1: 'broadcast' cannot be 'explict'; did you mean 'explicit'?");
  CHECK(mistake_in("types = [\n'flaot']") == "p.toml:2: there is no element type 'flaot'; did you mean 'float'?");
  CHECK(mistake_in("\nextends = 'webn'") == "p.toml:2: there is no target or file 'webn'; did you mean 'webnn'?");
  CHECK(mistake_in("max_rank = '5'") == "p.toml:1: 'max_rank' must be a whole number, without quotes");
  CHECK(mistake_in("max_rank = 2\nmin_rank = 3") == "p.toml:2: min_rank (3) is above max_rank (2)");
  CHECK(mistake_in("[ops.Relu]\nmax_opset = 9").starts_with("p.toml:2: 'max_opset' is a key of the whole profile"));
  CHECK(mistake_in("format = 2").starts_with("p.toml:1: this release reads only format = 1"));
  CHECK(mistake_in("name = 'a'\nwrap = squeeze").starts_with("p.toml:2: "));
}

TEST_CASE("A BOM, CRLF and other letter case are no mistake") {
  const Profile profile = parse_profile(
      "\xef\xbb\xbf"
      "Extends = 'WebNN'\r\nBROADCAST = 'Same_Rank'\r\n[Ops.relu.Operands.x]\r\nScalar = false\r\nTypes = "
      "['Float32']\r\n"
      "[Ops.'ai.onnx.Tanh']\r\nabsent = true\r\n",
      "p.toml");
  CHECK(profile.static_shapes);
  CHECK(profile.broadcast() == BroadcastForm::kSameRank);
  CHECK(verdict(profile, "Relu") == "no");
  CHECK(operand_limits(profile, "Relu", 0).types == type_bit(ElemType::kFloat));
  CHECK(profile.operators.at("Tanh").absent);
  CHECK(load_profile("WebNN_Strict").name == "webnn-strict");
}

TEST_CASE("A profile extends a file beside it, but not in a circle") {
  const TempFolder folder;
  folder.write("limits.json", read_file(dump_path()));
  CHECK(operand_limits(load_profile(folder.write("mine.toml", "extends = 'limits.json'")), "Abs", 0).max_rank == 8);
  const std::string circle = folder.write("a.toml", "extends = 'a.toml'");
  CHECK(mistake_in(read_file(circle), circle) == circle + ":1: the profiles extend each other in a circle");
}

TEST_CASE("An empty or UTF-16 file is no target") {
  const TempFolder folder;
  CHECK_THROWS_AS(load_profile(folder.write("empty.toml", "\n")), InputError);
  CHECK_THROWS_WITH(load_profile(folder.write("wide.toml", "\xff\xfe")),
                    Catch::Matchers::EndsWith("wide.toml: the file is UTF-16; save it as UTF-8"));
}

TEST_CASE("A browser's opSupportLimits() is a target as it is") {
  const Profile profile = load_profile(dump_path());
  CHECK(operand_limits(profile, "Add", 1).max_rank == 6);
  CHECK(operand_limits(profile, "Max", 0).max_rank == 5);
  CHECK(operand_limits(profile, "Split", 0, true).min_rank == 1);
  CHECK(operand_limits(profile, "LSTM", 0, true).min_rank == 4);
  CHECK(operand_limits(profile, "Abs", 0).types ==
        (type_bit(ElemType::kFloat) | type_bit(ElemType::kFloat16) | type_bit(ElemType::kInt32)));
  CHECK((*operand_limits(profile, "Where", 0).types & type_bit(ElemType::kBool)) != 0);
  CHECK(!operand_limits(profile, "QuantizeLinear", 1).max_rank);
  CHECK(operand_limits(profile, "Reshape", 1).constant == true);
  CHECK(profile.wrap == WrapStyle::kSqueeze);
  CHECK(verdict(profile, "Mish") == "unknown");
  for (const auto& [name, entry] : profile.operators) CHECK(!entry.absent);
}

TEST_CASE("A dump may lack operators and ranks, and have keys of a later WebNN") {
  const Profile profile = parse_profile(
      "\xef\xbb\xbf"
      R"({"relu": {"input": {"dataTypes": ["float32", "float3"]}}, "tanh": {"input": {"dataTypes": []}}, "warp": 1,
      "input": {"dataTypes": ["float32"], "rankRange": {"min": 1.0, "max": 4294967295}}})",
      "limits");
  CHECK(verdict(profile, "Relu") == "yes");
  CHECK(profile.operators.at("Tanh").absent);
  CHECK(profile.operators.at("Add").absent);
  CHECK(!profile.scalar_io);
}

TEST_CASE("A damaged dump is reported with the place") {
  CHECK(mistake_in("{\n\"abs\": }", "l.json").starts_with("l.json: parse error at line 2"));
  CHECK(mistake_in("[1]", "l.json").starts_with("l.json: this is not what WebNN's opSupportLimits() returns"));
  CHECK(mistake_in(R"({"abs": 3})", "l.json") == "l.json: abs must be an object with a key for each operand");
  CHECK(mistake_in(R"({"abs": {"input": {"dataTypes": [], "rankRange": {"min": 0, "max": "8"}}}})", "l.json") ==
        "l.json: abs.input.rankRange.max must be a whole number of 0 or more");
}

TEST_CASE("Text that would trip the TOML parser gets a line number") {
  const std::string deep = join(std::vector<std::string>(200'000, "a"), ".") + " = 1";
  for (const std::string& line : {std::string("[*]"), std::string("[[="), std::string("a = [}"), deep})
    CHECK_THROWS_WITH(parse_profile("format = 1\n" + line, "p.toml"), Catch::Matchers::StartsWith("p.toml:2: "));
}

TEST_CASE("A profile may have letters of other scripts") {
  CHECK(parse_profile("# café\ndescription = 'é λ ж'", "p.toml").description == "é λ ж");
  CHECK_THROWS_AS(parse_profile("clé = 1", "p.toml"), InputError);
}
