#include "passes/opset/validity.h"

#include <algorithm>
#include <map>

#include "ir/binding.h"
#include "passes/opset/step.h"

namespace tensoropt {
namespace {

// Binds a node to another opset for as long as it lives.
class TrialBinding {
 public:
  TrialBinding(Node& node, int64_t opset)
      : node_(node), op_(node.op), schema_(node.schema), problem_(bind_operator(node, {{"", opset}})) {
    node.schema = find_schema("", node.op_type, opset);
  }
  TrialBinding(const TrialBinding&) = delete;
  TrialBinding& operator=(const TrialBinding&) = delete;
  ~TrialBinding() {
    node_.op = op_;
    node_.schema = schema_;
  }

  const std::string& problem() const { return problem_; }

 private:
  Node& node_;
  Op op_;
  const Schema* schema_;
  std::string problem_;
};

void check_kind(const Value* value, const OperandSchema* operand, const OperandSchema* origin, int64_t opset) {
  constexpr int64_t kFirstToPassOptionals = 16;
  if (value == nullptr || (value->type.is_tensor() && value->elem() != ElemType::kUndefined)) return;
  if (value->type.kind == TypeKind::kUnknown || value->type.is_tensor()) {
    if (value->graph().root().function != nullptr && origin != nullptr &&
        (origin->tensor_types & ~operand->tensor_types) != 0)
      throw Refusal(cat("the type of ", quote(value->name), " depends on the caller of its function"));
    return;
  }
  const bool only_passes_on = operand->tensor_types != 0;
  if (!operand->takes_containers ||
      (value->type.kind == TypeKind::kOptional && only_passes_on && opset < kFirstToPassOptionals))
    throw Refusal(cat(quote(operand->name), " cannot be ", value->type));
}

bool is_idle(const Attribute& attribute) {
  static const std::map<std::string_view, int64_t> kNumbers{
      {"antialias", 0},  {"batch_dims", 0},          {"block_size", 0},
      {"ceil_mode", 0},  {"dilations", 1},           {"largest", 1},
      {"layout", 0},     {"linear_before_reset", 0}, {"output_dtype", 0},
      {"precision", 0},  {"training_mode", 0},       {"select_last_index", 0},
      {"dilation", 1},   {"left_window_size", -1},   {"right_window_size", -1},
      {"v_num_heads", 0}};
  static const std::map<std::string_view, std::string_view> kWords{
      {"keep_aspect_ratio_policy", "stretch"}, {"mode", "DCR"}, {"reduction", "none"}};
  // Each is a hint, or matters only for types or outputs that came with it.
  for (const std::string_view name :
       {"consumed_inputs", "output_sequence", "round_mode", "saturate", "sorted", "stash_type", "storage_order"}) {
    if (attribute.name == name) return true;
  }
  if (!attribute.reference.empty()) return false;
  if (const auto number = kNumbers.find(attribute.name); number != kNumbers.end())
    return std::ranges::count(attribute.list<Ints>(), number->second) == std::ssize(attribute.list<Ints>());
  const auto word = kWords.find(attribute.name);
  return word != kWords.end() && std::ranges::count(attribute.list<Attribute::Strings>(), word->second) == 1;
}

}  // namespace

std::string signature_problem(Node& node, int64_t opset) { return TrialBinding(node, opset).problem(); }

void check_valid(Node& node, const Schema& origin, int64_t opset) {
  const TrialBinding binding(node, opset);
  if (!binding.problem().empty()) throw Refusal(binding.problem());
  if (node.schema->deprecated) throw Refusal("the operator is deprecated");
  if (const std::string problem = type_violation(node); !problem.empty()) throw Refusal(problem);
  for (size_t i = 0; i < node.inputs().size(); ++i)
    check_kind(node.inputs()[i], node.schema->input(i), origin.input(i), opset);
  for (size_t i = 0; i < node.outputs().size(); ++i)
    check_kind(node.outputs()[i], node.schema->output(i), origin.output(i), opset);
}

void drop_idle_attributes(Node& node, const Schema& schema) {
  std::erase_if(node.attributes, [&](const Attribute& attribute) {
    return schema.attribute(attribute.name) == nullptr && is_idle(attribute);
  });
}

}  // namespace tensoropt
