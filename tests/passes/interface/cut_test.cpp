// --from, --rename, --drop-unused-inputs, patterns, and --bind on dynamic dims.
#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "ir/onnx/read.h"
#include "ir/runtime/compare.h"
#include "ir/runtime/npz.h"
#include "ir/runtime/npz_writer.h"
#include "support/text.h"
#include "tests/helpers/files.h"
#include "tests/helpers/rewriting.h"

using namespace tensoropt;
using namespace tensoropt::test;
using Catch::Matchers::ContainsSubstring;

namespace {

// "x[N] -> y[N]: Relu". The result is also run against the edited model.
std::string edited(std::string_view graph, const std::string& flags) {
  const TempFolder folder;
  write_graph(folder, "m.onnxtxt", graph);
  const Ran ran = run_script(folder, "tensoropt m.onnxtxt -o o.onnx --verify " + flags);
  if (ran.status != 0) return cat("status ", ran.status, ": ", ran.err);
  const auto model = read_model(folder.path("o.onnx"));
  std::string text;
  for (const Value* input : model->graph.inputs()) text += cat(input->name, *input->declared->type->shape, ' ');
  text += "->";
  for (const Value* output : model->graph.outputs()) text += ' ' + output->name;
  return cat(text, ": ", operators_of(*model));
}

constexpr std::string_view kChain =
    "g (float[N,3] x, float[3] b) => (float[?,3] y) { h1 = Concat<axis=0>(x, x) h2 = Tanh(h1) y = Add(h2, b) }";
constexpr std::string_view kMasked =
    "g (float[B,S] x, float[B,S] mask) => (float[B] y) <int64[1] one = {1}> { n = ReduceSum<keepdims=0>(mask, one) "
    "s = ReduceSum<keepdims=0>(x, one) y = Add(s, n) }";

}  // namespace

TEST_CASE("--from makes inner values the inputs, with their inferred shapes") {
  CHECK(edited(kChain, "--from h1") == "h1[2*N,3] b[3] -> y: Tanh Add");
  CHECK(edited(kChain, "--from h1 --outputs h2") == "h1[2*N,3] -> h2: Tanh");
  CHECK(edited(kChain, "--from h1 --dim N=2") == "h1[4,3] b[3] -> y: Tanh Add");
  CHECK(edited(kChain, "--from h1 --input-shape h1:5,3") == "h1[5,3] b[3] -> y: Tanh Add");
  CHECK(edited(kChain, "--from 'h?'") == "h2[2*N,3] b[3] -> y: Add");
  CHECK(edited(kChain, "--from h1,h2") == "h1[2*N,3] h2[2*N,3] b[3] -> y: Add");
  CHECK_THAT(edited(kChain, "--from h3"), ContainsSubstring("status 2") && ContainsSubstring("did you mean 'h1'"));
}

TEST_CASE("--from keeps a node whose other result is needed, and names a size that had none") {
  CHECK(edited("g (float[4] x) => (float[2] y) { a, b = Split<num_outputs=2>(x) y = Sub(a, b) }",
               "--from a --skip slices") == "a[2] x[4] -> y: Split Sub");
  constexpr std::string_view kSparse = "g (float[4] x) => (int64[1,?] y) { i = NonZero(x) j = Abs(i) y = Sub(i, j) }";
  CHECK(edited(kSparse, "--from i,j") == "i[1,cut_1] j[1,cut_1] -> y: Sub");
  CHECK(edited(kSparse, "--from i,j --dim cut_1=3") == "i[1,3] j[1,3] -> y: Sub");
}

TEST_CASE("--from asks for a rank that is not known") {
  constexpr std::string_view kLost =
      "g (float[6] x, int64[?] s) => (float y) { r = Reshape(x, s) y = ReduceMax<keepdims=0>(r) }";
  CHECK_THAT(edited(kLost, "--from r"), ContainsSubstring("add --input-shape r:DIMS"));
  CHECK(edited(kLost, "--from r --input-shape r:2,3") == "r[2,3] -> y: ReduceMax");
}

TEST_CASE("The halves of a real model, chained, give its results") {
  const TempFolder folder;
  const std::string path = source_path("testdata/models/lstm_tagger_ts14_dyn.onnx");
  const auto model = read_model(path);
  const std::string middle = std::ranges::find(model->graph.nodes(), Op::LSTM, &Node::op)->output().name;
  REQUIRE(run_tensoropt({path, "-o", folder.path("a.onnx"), "--outputs", middle}).status == 0);
  REQUIRE(run_tensoropt({path, "-o", folder.path("b.onnx"), "--from", middle}).status == 0);
  const auto run = [](const std::string& half, const Feed& known) {
    Feed feed;
    const auto read = read_model(half);
    for (const Value* input : read->graph.inputs()) feed[input->name] = known.at(input->name);
    return Session::from_file(half).run(feed);
  };
  for (const char* inputs : {"inputs0", "inputs1", "inputs2"}) {
    Feed feed = read_npz(source_path(cat("testdata/models/lstm_tagger_ts14_dyn.", inputs, ".npz")));
    const std::vector<RunValue> wanted = run(path, feed);
    feed[middle] = run(folder.path("a.onnx"), feed).at(0);
    const std::vector<RunValue> got = run(folder.path("b.onnx"), feed);
    REQUIRE(got.size() == wanted.size());
    for (size_t i = 0; i < got.size(); ++i) CHECK(compare_values(wanted[i], got[i]).mismatch.empty());
  }
}

TEST_CASE("--rename renames all at once, and refuses a clash") {
  CHECK(edited(kChain, "--rename x=image --rename y=logits") == "image[N,3] b[3] -> logits: Concat Tanh Add");
  CHECK(edited(kChain, "--rename x=b,b=x") == "b[N,3] x[3] -> y: Concat Tanh Add");
  CHECK(edited(kChain, "--from h2 --rename h2=x") == "x[2*N,3] b[3] -> y: Add");
  CHECK(edited(R"(g (float "a=b") => (float y) { y = Neg("a=b") })", "--rename a=b=c") == "c[] -> y: Neg");
  CHECK_THAT(edited(kChain, "--rename x=h1"),
             ContainsSubstring("already is a result of the Concat") && ContainsSubstring("'h2'"));
  CHECK_THAT(edited(kChain, "--rename x=n --rename b=n"), ContainsSubstring("cannot both be named 'n'"));
  CHECK_THAT(edited(kChain, "--rename h=n"), ContainsSubstring("did you mean"));
  CHECK_THAT(edited(kChain, "--rename x="), ContainsSubstring("OLD=NEW"));
}

TEST_CASE("--drop-unused-inputs also drops those that folding leaves unread") {
  constexpr std::string_view kUnread =
      "g (float[2] x, float[2] sized, float idle) => (float[2] y) { s = Shape(sized) n = Neg(x) y = Reshape(n, s) }";
  CHECK(edited(kUnread, "") == "x[2] sized[2] idle[] -> y: Neg");
  CHECK(edited(kUnread, "--drop-unused-inputs") == "x[2] -> y: Neg");
  const TempFolder folder;
  const RunValue pair{.tensor = Tensor::from_doubles(ElemType::kFloat, {2}, std::vector{1.0, 2.0})};
  folder.write("in.npz", encode_npz({{"x", pair}, {"sized", pair}, {"idle", pair}}));
  CHECK(edited(kUnread, "--drop-unused-inputs --inputs " + folder.path("in.npz")) == "x[2] -> y: Neg");
}

TEST_CASE("--outputs and --keep take patterns, and show the nearest names if nothing matches") {
  CHECK(edited(kChain, "--outputs 'h*,h2,y'") == "x[N,3] b[3] -> h1 h2 y: Concat Tanh Add");
  CHECK(edited(R"(g (float x) => (float y) { "a*" = Neg(x) ab = Abs("a*") y = Exp(ab) })", "--outputs 'a*'") ==
        "x[] -> a*: Neg");
  CHECK_THAT(edited(kChain, "--outputs 'g*2'"),
             ContainsSubstring("status 2") && ContainsSubstring("nearest names are 'h2'"));
  constexpr std::string_view kCopies =
      "g (float x) => (float y) { c1 = Identity(x) c2 = Identity(c1) d = Identity(c2) y = Neg(d) }";
  CHECK(edited(kCopies, "--keep 'c?'") == "x[] -> y: Identity Identity Neg");
  CHECK_THAT(edited(kCopies, "--keep 'cc*1'"), ContainsSubstring("nearest names are 'c1'"));
}

TEST_CASE("One bound value fills the sizes that the other inputs give") {
  const TempFolder folder;
  const auto agrees = [&](std::string_view graph, std::string_view by_hand) {
    write_graph(folder, "m.onnxtxt", graph);
    write_graph(folder, "wanted.onnxtxt", by_hand);
    return run_script(folder,
                      "tensoropt m.onnxtxt -o o.onnx --bind mask=2 --verify && tensoropt verify wanted.onnxtxt o.onnx")
               .status == 0;
  };
  CHECK_THAT(edited(kMasked, "--bind mask=2"), ContainsSubstring("x[B,S] -> y"));
  CHECK(agrees(R"(g (float[B,S] x, float[B,S] mask) => (float[B,S] y) { y = Identity(mask) })",
               "g (float[B,S] x) => (float[B,S] y) { s = Shape(x) y = ConstantOfShape<value = float[1] {2}>(s) }"));
  CHECK(agrees(R"(g (float[P] p, float[S] x, float["P + S"] mask) => (float[?] y) { y = Identity(mask) })",
               "g (float[P] p, float[S] x) => (float[?] y) { c = Concat<axis=0>(p, x) s = Shape(c) "
               "y = ConstantOfShape<value = float[1] {2}>(s) }"));
  CHECK_THAT(edited("g (float[B] x, float[B,T] mask) => (float[B,T] y) { y = Neg(mask) }", "--bind mask=1"),
             ContainsSubstring("the size of 'T'; fix it with --dim"));
}
