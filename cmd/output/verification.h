// A verification, as a table and as JSON.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

#include "backends/verification.h"

namespace tensoropt {

std::string verification_text(const Verification& verification);
nlohmann::ordered_json verification_json(const Verification& verification);

}  // namespace tensoropt
