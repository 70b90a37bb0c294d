#include <cstddef>
#include <cstdint>

#include "tests/parsers/fuzzer.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) try {
  tensoropt::fuzz::fuzz_one({reinterpret_cast<const char*>(data), size});
  return 0;
} catch (const tensoropt::InputError&) {
  return 0;
}
