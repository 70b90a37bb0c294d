#include "backends/feeds.h"

#include "ir/converted.h"

namespace tensoropt {
namespace {

void convert(RunValue& value, ElemType to) {
  for (RunValue& member : value.members) convert(member, to);
  Tensor& tensor = value.tensor;
  if (value.kind != TypeKind::kTensor || tensor.elem == to || !is_number(tensor.elem) || !is_number(to)) return;
  tensor = converted(tensor, to);
  tensor.stored = tensor.stored.load();
}

}  // namespace

Feed fitted_feed(const Feed& feed, const Model& model) {
  Feed fitted;
  for (const Value* input : model.graph.inputs()) {
    const auto given = feed.find(input->name);
    if (given == feed.end() || input->constant() != nullptr) continue;
    RunValue& value = fitted[input->name] = given->second;
    const DeclaredType* type = input->declared && input->declared->type ? &*input->declared->type : nullptr;
    if (type == nullptr || type->kind == TypeKind::kMap) continue;
    if (value.tensor.dims.empty() && type->shape && type->shape->size() == 1) value.tensor.dims = {1};
    while (!type->member.empty()) type = type->member.data();
    convert(value, type->elem);
  }
  return fitted;
}

RunValue as_meant(const RunValue& wanted, RunValue value) {
  const auto without_ones = [](Ints dims) {
    std::erase(dims, 1);
    return dims;
  };
  const Ints& dims = wanted.tensor.dims;
  if (dims.size() < 2 && without_ones(dims) == without_ones(value.tensor.dims)) value.tensor.dims = dims;
  return in_types_of(wanted, std::move(value));
}

RunValue in_types_of(const RunValue& wanted, RunValue value) {
  if (wanted.kind == TypeKind::kSequence && !wanted.members.empty()) convert(value, wanted.members[0].tensor.elem);
  if (wanted.kind == TypeKind::kTensor) convert(value, wanted.tensor.elem);
  return value;
}

}  // namespace tensoropt
