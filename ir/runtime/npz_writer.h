#pragma once

#include <string>

#include "ir/runtime/session.h"

namespace tensoropt {

// The bytes of an uncompressed .npz archive. Throws InputError for what NumPy has no dtype for, and past 4 GB.
std::string encode_npz(const Feed& arrays);

}  // namespace tensoropt
