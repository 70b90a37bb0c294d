// Each *_fuzzer.cpp defines fuzz_one. An InputError is a fine answer to any bytes; every other exception is a fault.
#pragma once

#include <string_view>

#include "support/errors.h"

namespace tensoropt::fuzz {

void fuzz_one(std::string_view bytes);

inline void expect(bool condition, const char* what) {
  if (!condition) throw InternalError(what);
}

// For input that tensoropt wrote itself, and so must take.
template <typename Read>
auto read_back(Read read) try {
  return read();
} catch (const InputError& error) {
  throw InternalError(error.what());
}

}  // namespace tensoropt::fuzz
