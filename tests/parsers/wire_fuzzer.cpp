// A model's bytes. What is read must be whole, and must be written in a form that reads back the same.
#include "ir/onnx/decode.h"
#include "ir/onnx/encode.h"
#include "ir/structure.h"
#include "tests/parsers/fuzzer.h"

namespace tensoropt::fuzz {

void fuzz_one(std::string_view bytes) {
  const auto model = decode_model(Blob(bytes, nullptr));
  verify_structure(*model);
  for_each_graph(*model, [](Graph& graph) {
    for_each_value(graph, [](const Value& value) {
      if (value.data && is_number(value.data->elem))
        expect(std::ssize(value.data->doubles()) == value.data->count(), "a tensor's elements do not fit its dims");
    });
  });
  const std::string written = encode_model(*model).to_string();
  const auto again = read_back([&] { return decode_model(Blob(written)); });
  expect(encode_model(*again).to_string() == written, "writing a second time gives other bytes");
}

}  // namespace tensoropt::fuzz
