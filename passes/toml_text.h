// toml++, for text that users wrote. Include this in place of its own header.
#pragma once

// Bad input breaks some of its assertions just before it reports the error, and NDEBUG would make them assumptions.
#pragma push_macro("NDEBUG")
#undef NDEBUG
#define TOML_ASSERT(condition) static_cast<void>(0)
#include <toml++/toml.h>
#pragma pop_macro("NDEBUG")

#include <string>
#include <string_view>

namespace tensoropt {

// Throws InputError, which names the file and the line.
toml::table parse_toml(std::string_view text, const std::string& path);

}  // namespace tensoropt
