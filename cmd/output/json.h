#pragma once

#include <nlohmann/json.hpp>

#include "cmd/output/escape.h"

namespace tensoropt {

using Json = nlohmann::ordered_json;

// ASCII only, so that no name can drive a terminal; bytes that are not UTF-8 become U+FFFD.
inline std::string render_json(const Json& json) {
  return without_log_commands(json.dump(2, ' ', true, Json::error_handler_t::replace), "\\u005b") + '\n';
}

}  // namespace tensoropt
