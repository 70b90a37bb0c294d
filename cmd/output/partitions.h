// Partitions, in words and as JSON.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "passes/target/partitions.h"

namespace tensoropt {

// "3 pieces, split by 2 Erf: a, b". Not yet escaped.
std::string partitions_text(const Partitions& partitions);

// Sets the object's "partitions" and "splits".
void add_partitions_json(nlohmann::ordered_json& json, const Partitions& partitions);

}  // namespace tensoropt
