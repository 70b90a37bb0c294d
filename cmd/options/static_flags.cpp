#include "cmd/options/static_flags.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>

#include <algorithm>

#include "ir/dim/syntax.h"
#include "passes/interface/declared_dims.h"
#include "passes/pipeline.h"
#include "support/errors.h"
#include "support/text.h"

namespace tensoropt {
namespace {

std::string flag_text(std::string_view flag, const std::string& value) {
  const auto is_plain = [](char c) {
    return absl::ascii_isalnum(static_cast<unsigned char>(c)) ||
           std::string_view("_=:,./+-").find(c) != std::string_view::npos;
  };
  const std::string quoted = cat('\'', absl::StrReplaceAll(value, {{"'", R"('\'')"}}), '\'');
  return cat(flag, value.starts_with('-') ? '=' : ' ', std::ranges::all_of(value, is_plain) ? value : quoted);
}

// Adds to the options what fixes each dim of an analyzed model: a first axis at 1, and the others at `usual`.
class Proposal {
 public:
  Proposal(const Model& model, Options options, int64_t usual)
      : model_(model), options_(std::move(options)), names_(input_dim_names(model)), usual_(usual) {
    for (const Value* input : model.graph.inputs()) {
      if (input->has_shape() && input->rank() > 0) leading_.push_back(resolve(input->shape()[0]));
    }
    for (const Value* input : model.graph.inputs()) {
      if (input->constant() == nullptr) add_input(*input);
    }
  }

  std::string text() const { return join(flags_, " "); }

  bool fits(ModelSource& source) const try {
    analyze(*source.read(), options_);
    return true;
  } catch (const InputError&) {
    return false;
  }

 private:
  // Within what inference has proven; a dim that it has tied to others follows them.
  int64_t size_for(Dim dim) const {
    const auto allowed = [&](Dim part) {
      const int64_t wanted = std::ranges::find(leading_, part) != leading_.end() ? 1 : usual_;
      return std::max(bounds(part).low, std::min(wanted, bounds(part).high));
    };
    const Dim size = substitute(resolve(dim), allowed);
    return size.is_constant() && size.value() > 0 ? size.value() : allowed(dim);
  }

  void add_input(const Value& input) {
    if (!input.has_shape() || !input.declared || !input.declared->type || !input.declared->type->shape) {
      if (input.type.is_tensor()) flags_.push_back(flag_text("--input-shape", input.name + ":SIZES"));
      return;
    }
    Ints sizes;
    bool needs_shape = false;
    for (const DeclaredDim& dim : *input.declared->type->shape) {
      // --dim splits at commas.
      const bool has_usable_name = dim.is_named() && dim.name->find(',') == std::string::npos;
      needs_shape |= !dim.is_fixed() && !has_usable_name;
      sizes.push_back(has_usable_name ? fix(*dim.name) : size_for(input.shape()[sizes.size()]));
    }
    if (!needs_shape) return;
    options_.edits.input_shapes.push_back(cat(input.name, ':', join(sizes, ",")));
    flags_.push_back(flag_text("--input-shape", options_.edits.input_shapes.back()));
  }

  int64_t fix_whole(std::string_view name) {
    const int64_t size = size_for(model_.dims->find(name).value_or(1));
    if (fixed_.emplace(name).second)
      flags_.push_back(flag_text("--dim", options_.edits.dims.emplace_back(cat(name, '=', size))));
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
  Options options_;
  std::set<std::string> names_;
  int64_t usual_;
  Shape leading_;
  std::set<std::string> fixed_;
  std::vector<std::string> flags_;
};

}  // namespace

std::string flags_for_static_inputs(ModelSource& source, Options options) {
  // The flags use the names from before --rename, and leave no dims for --assume to speak of.
  options.edits.renames.clear();
  options.assumptions.clear();
  const auto model = source.read();
  analyze(*model, options);
  for (const int64_t usual : {1, 32, 224, 256}) {
    if (const Proposal proposal(*model, options, usual); proposal.fits(source)) return proposal.text();
  }
  return Proposal(*model, options, 1).text();
}

}  // namespace tensoropt
