#include "cmd/options/static_flags.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>

#include <algorithm>

#include "ir/dim/syntax.h"
#include "passes/interface/declared_dims.h"
#include "support/errors.h"
#include "support/text.h"

namespace tensoropt {
namespace {

std::string shell_word(const std::string& text) {
  const auto is_plain = [](char c) {
    return absl::ascii_isalnum(static_cast<unsigned char>(c)) ||
           std::string_view("_=:,./+-").find(c) != std::string_view::npos;
  };
  return std::ranges::all_of(text, is_plain) ? text : cat('\'', absl::StrReplaceAll(text, {{"'", R"('\'')"}}), '\'');
}

// A dim that inference has tied to others follows them.
int64_t least_size(Dim dim) {
  const auto least = [](Dim part) { return std::max<int64_t>(1, bounds(part).low); };
  const Dim size = substitute(resolve(dim), least);
  return size.is_constant() && size.value() > 0 ? size.value() : least(dim);
}

class FlagList {
 public:
  explicit FlagList(const Model& model) : model_(model), names_(input_dim_names(model)) {}

  void add_input(const Value& input) {
    if (!input.has_shape() || !input.declared || !input.declared->type || !input.declared->type->shape) {
      if (input.type.is_tensor()) add("--input-shape", input.name + ":SIZES");
      return;
    }
    Ints sizes;
    bool has_unreached = false;
    for (const DeclaredDim& dim : *input.declared->type->shape) {
      // --dim splits at commas.
      const bool is_reached = dim.is_named() && dim.name->find(',') == std::string::npos;
      has_unreached |= !dim.is_fixed() && !is_reached;
      sizes.push_back(dim.is_fixed() ? *dim.size
                                     : (is_reached ? fix(*dim.name) : least_size(input.shape()[sizes.size()])));
    }
    if (has_unreached) add("--input-shape", cat(input.name, ':', join(sizes, ",")));
  }

  std::string text() const { return join(flags_, " "); }

 private:
  void add(std::string_view flag, const std::string& value) {
    std::string text = cat(flag, value.starts_with('-') ? '=' : ' ', shell_word(value));
    if (listed_.insert(text).second) flags_.push_back(std::move(text));
  }

  int64_t fix_whole(std::string_view name) {
    const int64_t size = least_size(model_.dims->find(name).value_or(1));
    add("--dim", cat(name, '=', size));
    return size;
  }

  // "past + seq" is fixed through its parts.
  int64_t fix(const std::string& name) {
    try {
      const Dim size = parse_dim(name, [&](std::string_view part) -> Dim {
        if (!names_.contains(std::string(part))) throw InputError("it is no expression");
        return fix_whole(part);
      });
      if (size.is_constant()) return size.value();
    } catch (const InputError&) {  // NOLINT(bugprone-empty-catch)
      // A name is free text.
    }
    return fix_whole(name);
  }

  const Model& model_;
  std::set<std::string> names_;
  std::set<std::string> listed_;
  std::vector<std::string> flags_;
};

}  // namespace

std::string flags_for_static_inputs(const Model& model) {
  FlagList flags(model);
  for (const Value* input : model.graph.inputs()) {
    if (input->constant() == nullptr) flags.add_input(*input);
  }
  return flags.text();
}

}  // namespace tensoropt
