#include <catch2/catch_test_macros.hpp>
#include <filesystem>
#include <fstream>

#include "ir/onnx/read.h"
#include "ir/onnx/write.h"
#include "support/text.h"
#include "tests/helpers/files.h"
#include "tests/helpers/rewriting.h"

using namespace tensoropt;
using namespace tensoropt::test;
namespace fs = std::filesystem;

namespace {

void succeed(const TempFolder& folder, const std::string& script) {
  const Ran ran = run_script(folder, script);
  INFO(script << ": " << ran.err);
  REQUIRE(ran.status == 0);
}

}  // namespace

TEST_CASE("External data stays external, and goes inline only into a pipe or text") {
  const TempFolder folder;
  write_external_model(folder, "m.onnx", "weights.bin");
  succeed(folder,
          "mkdir o; tensoropt m.onnx -o o/a.onnx --verify && tensoropt m.onnx -o - >o/b.onnx && tensoropt m.onnx -o "
          "o/c.onnxtxt");
  fs::remove(folder.path("weights.bin"));
  CHECK(names_in(folder.path("o")) == "a.onnx a.onnx.data b.onnx c.onnxtxt");
  CHECK(fs::file_size(folder.path("o/a.onnx.data")) == 8192);
  for (const char* name : {"o/a.onnx", "o/b.onnx", "o/c.onnxtxt"}) CHECK(op_and_weight(folder.path(name)) == "Add 2");
  succeed(folder, "tensoropt o/b.onnx -o d.onnx --external-data --verify");
  CHECK(fs::file_size(folder.path("d.onnx.data")) == 8192);
}

TEST_CASE("What a runtime reads only inline stays inline") {
  constexpr int kLength = 300;
  std::vector<std::string> parts;
  std::vector<int> keys;
  for (int i = 0; i < kLength; ++i) parts.push_back(cat('p', keys.emplace_back(i)));
  const std::string ones = cat('[', kLength, "] {", join(std::vector(kLength, 1), ","), '}');
  const TempFolder folder;
  folder.write("m.onnxtxt", cat(R"(<ir_version: 10, opset_import: ["" : 18, "ai.onnx.ml" : 4]>)", "g (float[", kLength,
                                "] x) => (float[1] y) { sizes = Constant<value = int64", ones,
                                ">() w = Constant<value = float", ones, ">() m = Mul(x, w) ", join(parts, ","),
                                " = Split(m, sizes) y = ai.onnx.ml.LabelEncoder<keys_tensor = float[", kLength, "] {",
                                join(keys, ","), "}, values_tensor = float", ones, ">(p0) }"));
  for (const char* passes : {"none", "lift-constants"}) {
    succeed(folder, cat("tensoropt m.onnxtxt -o out.onnx --external-data --verify --passes ", passes));
    CHECK(fs::file_size(folder.path("out.onnx.data")) == kLength * sizeof(float));
  }
}

TEST_CASE("More data files than descriptors become one, with each tensor aligned") {
  constexpr int kFiles = 100;
  const TempFolder folder;
  std::vector<std::string> weights;
  std::vector<std::string> names;
  for (int i = 0; i < kFiles; ++i) {
    folder.write(names.emplace_back(cat('w', i)), std::string(1200, static_cast<char>(i)));
    weights.push_back(cat("uint8[1200] w", i, R"( = ["location": "w)", i, "\"]"));
  }
  write_graph(folder, "m.onnxtxt",
              cat("g (uint8[1] x) => (uint8[?] y) <", join(weights, ","), "> { y = Concat<axis = 0>(x,",
                  join(names, ","), ") }"));
  succeed(folder, "ulimit -n 32; tensoropt m.onnxtxt -o out.onnx --passes none --verify");
  const std::string data = read_file(folder.path("out.onnx.data"));
  for (size_t i = 0; i < kFiles; ++i) CHECK(data.substr(4096 * i, 1200) == std::string(1200, static_cast<char>(i)));
}

TEST_CASE("The input can be written over") {
  const TempFolder folder;
  write_external_model(folder, "m.onnx", "m.onnx.data");
  succeed(folder, "tensoropt m.onnx -o ./m.onnx --verify");
  CHECK(op_and_weight(folder.path("m.onnx")) == "Add 2");
  CHECK(fs::file_size(folder.path("m.onnx.data")) == 8192);
  CHECK(names_in(folder.path()) == "m.onnx m.onnx.data");
}

TEST_CASE("No output takes the place of the input's data") {
  const TempFolder folder;
  write_external_model(folder, "m.onnx", "out.onnx.data");
  const std::string data = read_file(folder.path("out.onnx.data"));
  succeed(folder, "tensoropt m.onnx -o out.onnx");
  CHECK(op_and_weight(folder.path("out.onnx")) == "Add 2");
  CHECK(run_script(folder, "tensoropt m.onnx -o out.onnx.data").status == 2);
  CHECK(run_script(folder, "tensoropt m.onnx -o other.onnx --summary out.onnx.data").status == 2);
  const bool untouched = read_file(folder.path("out.onnx.data")) == data;
  CHECK(untouched);
}

TEST_CASE("Writing over a link to the input leaves the input whole") {
  const TempFolder folder;
  write_external_model(folder, "m.onnx", "link.onnx.data");
  succeed(folder, "ln -s m.onnx link.onnx; tensoropt m.onnx -o link.onnx");
  CHECK(op_and_weight(folder.path("m.onnx")) == "Add 2");
  CHECK(op_and_weight(folder.path("link.onnx")) == "Add 2");
}

TEST_CASE("A download in Hugging Face's cache opens as it is") {
  const TempFolder folder;
  write_external_model(folder, "m.onnx", "m.onnx_data");
  succeed(folder, R"(mkdir -p r/blobs r/snapshots/1/onnx; mv m.onnx r/blobs/aa; mv m.onnx_data r/blobs/bb
    ln -s ../../../blobs/aa r/snapshots/1/onnx/m.onnx; ln -s ../../../blobs/bb r/snapshots/1/onnx/m.onnx_data
    tensoropt r/snapshots/1/onnx/m.onnx -o out.onnx --verify)");
  CHECK(op_and_weight(folder.path("out.onnx")) == "Add 2");
}

TEST_CASE("External data that is missing, short or elsewhere is refused") {
  const TempFolder folder;
  succeed(folder, "mkdir m; printf 12345678 | tee private m/w; ln -s ../private m/link; ln -s .. m/up; mkfifo m/pipe");
  const auto check_refused = [&](const std::string& entries, std::string_view cause) {
    write_graph(folder, "m/m.onnxtxt", cat(R"(g () => (uint8[8] w) <uint8[8] w = ["location": )", entries, "]> {}"));
    const Ran ran = run_script(folder, "tensoropt m/m.onnxtxt -o out.onnx");
    INFO(entries << ": " << ran.err);
    CHECK(ran.status == 2);
    CHECK(contains(ran.err, cause));
    CHECK_FALSE(fs::exists(folder.path("out.onnx")));
  };
  check_refused(R"("gone")", "missing");
  check_refused(R"("w", "offset": "1")", "too short");
  check_refused(R"("w", "offset": "-1")", "offset");
  check_refused(R"("w", "offset": "9223372036854775807")", "too short");
  check_refused(R"("w", "length": "4")", "call for 8 bytes");
  check_refused(cat('"', folder.path("private"), '"'), "absolute");
  check_refused(R"("../private")", "outside");
  check_refused(R"("a/../../private")", "outside");
  check_refused(R"("link")", "outside");
  check_refused(R"("up/private")", "outside");
  check_refused(R"("pipe")", "not a regular file");
  CHECK(contains(run_script(folder, "cat m/m.onnxtxt | tensoropt - -o out.onnx").err, "from a pipe"));
}

TEST_CASE("A model over 2 GB gets external data by itself") {
  constexpr int64_t kSize = (int64_t{1} << 31) + 3;
  const TempFolder folder;
  std::ofstream(folder.path("sparse")).seekp(kSize - 3) << "end";
  const auto model = model_from("g () => (uint8[?] w) <uint8[1] w = {0}> {}");
  model->graph.initializers()[0]->data =
      std::make_shared<Tensor>(Tensor::from_bytes(ElemType::kUint8, {kSize}, Blob::lazy_file(folder.path("sparse"))));
  write_model(*model, folder.path("big.onnx"));
  CHECK(names_in(folder.path()) == "big.onnx big.onnx.data sparse");
  CHECK(read_model(folder.path("big.onnx"))->graph.initializers()[0]->data->bytes().slice(kSize - 3, 3).load().view() ==
        "end");
  const Ran to_pipe = run_script(folder, "tensoropt big.onnx -o -");
  CHECK(to_pipe.status == 2);
  CHECK(contains(to_pipe.err, "over 2 GB"));
}
