#include "passes/opset/ir_version.h"

#include <algorithm>

#include "ir/onnx/tags.h"
#include "passes/rewrite/direct_edits.h"
#include "support/text.h"

namespace tensoropt {
namespace {

struct Need {
  int64_t version = 3;
  std::string cause;

  void raise(int64_t least, std::string_view what) {
    if (least > version) *this = {least, std::string(what)};
  }

  void add(ElemType elem) {
    using enum ElemType;
    int64_t least = 3;
    for (const auto& [first, since] : {std::pair(kBfloat16, 4),
                                       {kFloat8E4M3Fn, 9},
                                       {kUint4, 10},
                                       {kFloat4E2M1, 11},
                                       {kFloat8E8M0, 12},
                                       {kUint2, 13},
                                       {kFloat6E2M3, 14}}) {
      if (elem >= first) least = since;
    }
    if (least > version) raise(least, cat("the type ", elem));
  }

  void add(const Type& type) {
    add(type.elem);
    if (type.kind == TypeKind::kOptional || type.kind == TypeKind::kSparseTensor)
      raise(8, "an optional or sparse type");
    if (type.member) add(*type.member);
  }
};

bool has_field(std::string_view extras, uint64_t number) {
  while (!extras.empty()) {
    if (wire::take_field(extras).number() == number) return true;
  }
  return false;
}

// Metadata and doc strings stay in the file whatever its version, and so ask for none.
Need need_of(Model& model) {
  constexpr uint64_t kDeviceConfiguration = 26;
  Need need;
  if (model.has_training_graphs) need.raise(7, "training graphs");
  if (has_field(model.extras, kDeviceConfiguration)) need.raise(11, "a device configuration");
  for (const auto& function : model.functions) {
    need.raise(8, "functions; see --inline-functions");
    if (!function->defaults.attributes.empty())
      need.raise(9, "defaults of a function's attributes; see --inline-functions");
    if (!function->overload.empty()) need.raise(10, "overloaded functions; see --inline-functions");
  }
  for_each_graph(model, [&](Graph& graph) {
    if (has_field(graph.extras, tags::graph::kAnnotation >> 3)) need.raise(5, "quantization annotations");
    for_each_value(graph, [&](const Value& value) {
      need.add(value.type);
      if (value.sparse_data) need.raise(6, "a sparse initializer");
      if (value.is_overridable) need.raise(4, "an input with a default; see --freeze-initializers");
    });
    if (graph.parent() != nullptr && !graph.initializers().empty()) need.raise(4, "an initializer in a subgraph");
  });
  return need;
}

}  // namespace

int64_t ir_version_of_opset(std::string_view domain, int64_t opset) {
  if (domain == "ai.onnx.ml")
    return std::array{3, 6, 8, 9, 10}[static_cast<size_t>(std::clamp<int64_t>(opset, 1, 5) - 1)];
  if (!canonical_domain(domain).empty()) return newest_opset(domain) > 0 ? 7 : 3;
  int64_t version = 3;
  for (const int64_t first_opset : {9, 10, 11, 12, 15, 19, 21, 23, 24, 25, 28}) version += opset >= first_opset ? 1 : 0;
  return version;
}

void lower_ir_version(Model& model) {
  // Nobody knows what a newer one holds.
  if (model.ir_version > kNewestIrVersion) return;
  // IR 3 would list the initializers among the inputs.
  int64_t least = std::max<int64_t>(need_of(model).version, model.graph.initializers().empty() ? 3 : 4);
  for (const OpsetImport& import : model.opsets)
    least = std::max(least, ir_version_of_opset(import.domain, import.version));
  model.ir_version = std::min(model.ir_version, least);
}

std::optional<Finding> set_ir_version(Model& model, int64_t version) {
  if (const Need need = need_of(model); version < need.version && version < model.ir_version) {
    return Finding{"ir-version",
                   true,
                   "",
                   "",
                   cat("IR version ", version, " is too old for ", need.cause.substr(0, need.cause.find(';'))),
                   cat("choose ", need.version, " or later",
                       need.cause.substr(std::min(need.cause.find(';'), need.cause.size())))};
  }
  raise_ir_version(model, version);
  model.ir_version = version;
  return std::nullopt;
}

}  // namespace tensoropt
