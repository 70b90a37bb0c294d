// A target's profile, in TOML or as a browser's limits. It extends no file, so that a fuzzer opens none.
#include "passes/target/legality.h"
#include "passes/target/profile_readers.h"
#include "tests/parsers/fuzzer.h"

namespace tensoropt::fuzz {

void fuzz_one(std::string_view bytes) {
  static const Profile kBase = load_profile("no-scalars");
  const auto load_base = [](const std::string& name) {
    if (name != "onnx" && name != "no-scalars") throw NoSuchProfile("there is no such profile");
    return kBase;
  };
  const Legality legality(bytes.starts_with('{') ? read_webnn_limits(bytes, "fuzz.json")
                                                 : read_toml_profile(bytes, "fuzz.toml", load_base));
}

}  // namespace tensoropt::fuzz
