#include <absl/strings/str_replace.h>

#include <algorithm>
#include <filesystem>

#include "ir/onnx/read.h"
#include "ir/onnx/write.h"
#include "support/text.h"
#include "tests/helpers/files.h"
#include "tests/helpers/json_output.h"
#include "tests/helpers/rewriting.h"

using namespace tensoropt;
using namespace tensoropt::test;
using Lines = std::vector<std::string>;

namespace {

constexpr std::string_view kModel = R"(
  <ir_version: 9, opset_import: ["" : 18], producer_name: "maker", metadata_props: ["run" : "1"]>
  g (float[N,2] x, bool flag) => (float[N,2] y, float[N,2] z) <float[2,2] w = {1,2,3,4}, float[2,2] v = {5,6,7,8}> {
    a = MatMul(x, w) b = LeakyRelu<alpha=0.5>(a) c = MatMul(b, v) d = Tanh(c) y = Sub(d, a)
    k = Constant<value = float {2}>() e = Mul(d, k)
    z = If(flag) <then_branch = t () => (float[N,2] p) { p = Elu<alpha=1.0>(e) }, else_branch = f () => (float[N,2] q) { q = Abs(e) }>
  })";

// But for the counts of operators, which follow from the nodes.
Lines changes_between(const std::string& before, const std::string& after) {
  const Ran ran = run_tensoropt({"diff", before, after, "--format", "json"});
  INFO(ran.err);
  const auto json = nlohmann::json::parse(ran.out);
  CHECK(ran.status == (json["changes"].empty() ? 0 : 1));
  Lines lines;
  for (const auto& change : json["changes"]) {
    Lines words;
    for (const char* field : {"change", "kind", "name", "detail", "before", "after"}) words.push_back(change[field]);
    std::erase(words, "");
    if (change["area"] != "operators") lines.push_back(join(words, "|"));
  }
  return lines;
}

Lines changes_in_text(std::string_view before, std::string_view after) {
  const TempFolder folder;
  return changes_between(folder.write("a.onnxtxt", before), folder.write("b.onnxtxt", after));
}

Lines planted(std::initializer_list<std::pair<std::string_view, std::string_view>> edits) {
  return changes_in_text(kModel, absl::StrReplaceAll(kModel, edits));
}

// The inner names move on by one, as an exporter's numbers do, so that each now misleads.
void shift_names(Model& model) {
  std::string last_value = "first_value";
  std::string last_node = "first_node";
  for_each_graph(model.graph, [&](Graph& graph) {
    for_each_value(graph, [&](Value& value) {
      if (!value.is_input && !value.is_output()) value.name = std::exchange(last_value, value.name + "'");
    });
    for (Node& node : graph.nodes()) std::swap(node.name, last_node);
    graph.value_infos.clear();
  });
}

}  // namespace

TEST_CASE("diff is silent on a model and its copy, also under other inner names and with the weights apart") {
  const TempFolder folder;
  int models = 0;
  for (const auto& entry : std::filesystem::directory_iterator(source_path("testdata/models"))) {
    if (entry.path().extension() != ".onnx") continue;
    INFO(entry.path());
    ++models;
    const auto model = read_model(entry.path());
    shift_names(*model);
    write_model(*model, folder.path("copy.onnx"), {.external_data = true});
    for (const std::string& copy : {entry.path().string(), folder.path("copy.onnx")}) {
      const Ran ran = run_tensoropt({"diff", entry.path(), copy});
      CHECK((ran.out + ran.err).empty());
      CHECK(ran.status == 0);
    }
  }
  CHECK(models >= 5);
}

TEST_CASE("The order of nodes is no change, even of nodes that look alike") {
  const auto model = [](std::string_view nodes) {
    return at_opset(18, cat("g (float x) => (float y) { ", nodes, " }"));
  };
  CHECK(changes_in_text(model("a = Neg(x) b = Neg(x) c = Exp(a) d = Exp(b) e = Abs(c) f = Abs(d) y = Sub(e, f)"),
                        model("b = Neg(x) a = Neg(x) c = Exp(b) d = Exp(a) e = Abs(d) f = Abs(c) y = Sub(e, f)"))
            .empty());
}

TEST_CASE("diff names each change of the interface, the opsets and the metadata") {
  CHECK(planted({{"float[N,2] x", "float[1,2] x"}}) == Lines{"changed|input|x|type|float[N,2]|float[1,2]"});
  CHECK(planted({{"flag", "mode"}}) == Lines{"renamed|input|flag|flag|mode"});
  CHECK(planted({{"bool flag", "bool flag, int64 more"}}) == Lines{"added|input|more|int64[]"});
  CHECK(planted({{", float[N,2] z", ""}}) == Lines{"removed|output|z|float[N,2]"});
  CHECK(planted({{"float[N,2] x, bool flag", "bool flag, float[N,2] x"}}) ==
        Lines{"changed|input|order|x, flag|flag, x"});
  CHECK(planted({{"y = Sub", "z = Sub"}, {"z = If", "y = If"}}).size() == 2);
  CHECK(planted({{": 18", ": 19"}}) == Lines{"changed|opset|ai.onnx|18|19"});
  CHECK(planted({{"ir_version: 9", "ir_version: 10"}}) == Lines{"changed|IR version|9|10"});
  CHECK(planted({{"maker", "other"}}) == Lines{"changed|model|producer_name|maker|other"});
  CHECK(planted({{R"("1")", R"("2")"}}) == Lines{"changed|model|metadata_props.run|1|2"});
}

TEST_CASE("diff names each change of a node, and nothing else") {
  CHECK(planted({{"alpha=0.5", "alpha=0.25"}}) == Lines{"changed|LeakyRelu|b|attribute alpha|0.5|0.25"});
  CHECK(planted({{"Tanh", "Sigmoid"}}) == Lines{"changed|Tanh|d|operator|Tanh|Sigmoid"});
  CHECK(planted({{"Sub(d, a)", "Sub(d, b)"}}) == Lines{"changed|Sub|y|input 1|a|b"});
  CHECK(planted({{"Sub(d, a)", "Sub(a, d)"}}).size() == 2);
  CHECK(planted({{"d = Tanh(c)", "n = Neg(c) d = Tanh(n)"}}) == Lines{"added|Neg|n|n = Neg(c)"});
  CHECK(planted({{"b = LeakyRelu<alpha=0.5>(a) c = MatMul(b", "c = MatMul(a"}}) ==
        Lines{"removed|LeakyRelu|b|b = LeakyRelu(a)"});
  CHECK(planted({{"alpha=1.0", "alpha=2.0"}}) == Lines{"changed|Elu|p in z.then_branch|attribute alpha|1|2"});
  CHECK(planted({{"Abs(e)", "Abs(d)"}}) == Lines{"changed|Abs|q in z.else_branch|input 0|e|d"});
}

TEST_CASE("Changes far apart in a chain that repeats itself are found without names") {
  const auto chain = [](char stem, std::string_view ops) {
    std::string nodes = cat(stem, "0 = Identity(x)");
    int count = 0;
    for (const std::string& op : split(ops, ' ')) {
      nodes += cat(' ', stem, count + 1, " = ", op, '(', stem, count, ')');
      ++count;
    }
    return at_opset(18, cat("g (float x) => (float y) { ", nodes, " y = Identity(", stem, count, ") }"));
  };
  CHECK(changes_in_text(chain('a', "Sin Cos Tan Sin Cos Tan Sin Cos Tan Sin Cos Tan Sin Cos Tan"),
                        chain('b', "Sin Abs Tan Sin Cos Tan Neg Sin Cos Tan Sin Cos Tan Sin Exp Tan")) ==
        Lines{"changed|Cos|a2|operator|Cos|Abs", "changed|Cos|a14|operator|Cos|Exp", "added|Neg|b7|b7 = Neg(b6)"});
}

TEST_CASE("diff names each change of a weight") {
  CHECK(planted({{"7,8", "7.5,8"}}) == Lines{"changed|initializer|v|1 of 4 differs: [1,0] was 7 and is 7.5|float[2,2] "
                                             "{5, 6, 7, 8}|float[2,2] {5, 6, 7.5, 8}"});
  CHECK(planted({{"{2}", "{3}"}}) ==
        Lines{"changed|Constant|k|1 of 1 differs: [] was 2 and is 3|float[] {2}|float[] {3}"});
  CHECK(planted({{"{5,6,7,8}", "{5,6,7,8}, int8 u = {1}"}}) == Lines{"added|initializer|u|int8[] {1}"});
  CHECK(planted({{"{1,2,3,4}", "{5,6,7,8}"}, {"{5,6,7,8}", "{1,2,3,4}"}}).size() == 2);
  CHECK(planted({{"MatMul(x, w)", "MatMul(x, v)"}}) == Lines{"changed|MatMul|a|input 1|w|v"});
}

TEST_CASE("One element of a large weight is found, under another name") {
  const TempFolder folder;
  const auto model =
      model_from("g (float[300,500] x) => (float[300,500] y) <float w = {1}> { a = Relu(x) y = Add(a, w) }");
  std::vector<double> values(150'000, 1);
  const auto write = [&](std::string_view name) {
    model->graph.initializers()[0]->data =
        std::make_shared<Tensor>(Tensor::from_doubles(ElemType::kFloat, {300, 500}, values));
    write_model(*model, folder.path(name));
    return folder.path(name);
  };
  const std::string before = write("a.onnx");
  values[299 * 500 + 7] = 1.25;
  shift_names(*model);
  CHECK(changes_between(before, write("b.onnx")) ==
        Lines{"changed|initializer|w|1 of 150,000 differs: [299,7] was 1 and is 1.25; now named "
              "first_value|float[300,500]|float[300,500]"});
}

TEST_CASE("diff looks into functions") {
  const auto model = [](std::string_view op) {
    return cat(R"(<ir_version: 9, opset_import: ["": 18, "l": 1]> g (float x) => (float y) { y = l.F(x) }
      <domain: "l", opset_import: ["": 18]> F (a) => (b) { b = )",
               op, "(a) }");
  };
  CHECK(changes_in_text(model("Relu"), model("Abs")) == Lines{"changed|Relu|b in l.F|operator|Relu|Abs"});
}

TEST_CASE("The text and the Markdown of diff cut a long list short, unless -v asks for all") {
  const TempFolder folder;
  std::string nodes = "t0 = Relu(x)";
  for (int i = 1; i <= 50; ++i) nodes += cat(" t", i, " = Neg(t", i - 1, ')');
  write_graph(folder, "a.onnxtxt", "g (float x) => (float y) { t0 = Relu(x) y = Abs(t0) }");
  write_graph(folder, "b.onnxtxt", cat("g (float x) => (float y) { ", nodes, " y = Abs(t50) }"));
  const Ran ran = run_script(folder, "tensoropt diff a.onnxtxt b.onnxtxt --format markdown");
  CHECK(ran.status == 1);
  for (const char* part : {"## Operators: 1 added", "| added | Neg | 50 |", "## Nodes: 50 added", "And 30 more"})
    CHECK(contains(ran.out, part));
  CHECK(contains(run_script(folder, "tensoropt diff a.onnxtxt b.onnxtxt -v").out, "t50 = Neg(t49)"));
  CHECK(run_script(folder, "tensoropt diff a.onnxtxt absent.onnx").status == 2);
}
