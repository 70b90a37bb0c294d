// The two kinds of file that a profile is read from. Each reader throws InputError, which names `path`.
#pragma once

#include <functional>

#include "ir/schema.h"
#include "passes/target/profile.h"
#include "support/errors.h"

namespace tensoropt {

// A fault of the name that asks for a profile, not of the profile's text.
class NoSuchProfile : public InputError {
 public:
  using InputError::InputError;
};

// Gives the profile that `extends` names.
using BaseLoader = std::function<Profile(const std::string& name_or_path)>;
Profile read_toml_profile(std::string_view text, const std::string& path, const BaseLoader& load_base);

// The JSON of a browser's MLContext.opSupportLimits().
Profile read_webnn_limits(std::string_view text, const std::string& path);

// By its name in any version of the operator's schema, or as input0, output0.
std::optional<Operand> find_operand(std::string_view written, std::span<const Schema> history);

}  // namespace tensoropt
