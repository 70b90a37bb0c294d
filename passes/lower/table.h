// The table of lowerings. It serves the legalizer and opset conversion alike.
#pragma once

#include <span>
#include <string_view>

#include "passes/rewrite/spelling.h"

namespace tensoropt {

std::span<const Spelling> lowerings();
// That row alone.
std::span<const Spelling> lowering_named(std::string_view name);

}  // namespace tensoropt
