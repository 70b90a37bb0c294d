// A model's bytes, through inference and the passes. Most such models break their schemas, unlike the random tester's.
#include "ir/onnx/decode.h"
#include "ir/onnx/encode.h"
#include "passes/pipeline.h"
#include "tests/parsers/fuzzer.h"

namespace tensoropt::fuzz {
namespace {

const std::vector<Options>& setups() {
  static const std::vector<Options> kSetups{{},
                                            {.broadcast = BroadcastForm::kExplicit, .inline_functions = true},
                                            {.target = load_profile("no-scalars"), .lift_io = true, .fast_math = true},
                                            {.target = load_profile("coreml")}};
  return kSetups;
}

}  // namespace

void fuzz_one(std::string_view bytes) {
  const auto model = decode_model(Blob(bytes, nullptr));
  Options options = setups()[bytes.size() % setups().size()];
  // It would fuzz ONNX Runtime's kernels.
  options.skipped = {"fold-constants"};
  optimize(*model, options);
  const std::string written = encode_model(*model).to_string();
  read_back([&] { return decode_model(Blob(written)); });
}

}  // namespace tensoropt::fuzz
