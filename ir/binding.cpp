#include "ir/binding.h"

#include <algorithm>
#include <map>

#include "ir/node_queries.h"
#include "support/errors.h"
#include "support/text.h"

namespace tensoropt {
namespace {

std::string operand_violation(const Values& operands, std::span<const OperandSchema> expected, int least,
                              std::string_view side) {
  const bool variadic = !expected.empty() && expected.back().arity == OperandSchema::Arity::kVariadic;
  if (std::ssize(operands) < least || (!variadic && operands.size() > expected.size())) {
    return cat("it has ", operands.size(), ' ', side, 's');
  }
  for (size_t i = 0; i < operands.size(); ++i) {
    const OperandSchema& operand = expected[std::min(i, expected.size() - 1)];
    if (operands[i] == nullptr && operand.arity != OperandSchema::Arity::kOptional) {
      return cat("its ", side, ' ', quote(operand.name), " is missing");
    }
  }
  return "";
}

std::string attribute_violation(const Node& node, const Schema& schema) {
  for (const Attribute& attribute : node.attributes) {
    const AttributeSchema* expected = schema.attribute(attribute.name);
    if (expected == nullptr) return cat("it has no attribute ", quote(attribute.name));
    if (expected->kind != attribute.kind) return cat("its attribute ", quote(attribute.name), " has the wrong type");
    if (node.attribute(attribute.name) != &attribute) return cat("it has ", quote(attribute.name), " twice");
    if (attribute.kind == AttrKind::kGraph && attribute.reference.empty() && attribute.list<Ints>().empty()) {
      return cat("its attribute ", quote(attribute.name), " holds no graph");
    }
  }
  for (const AttributeSchema& expected : schema.attributes) {
    if (expected.required && node.attribute(expected.name) == nullptr) {
      return cat("its attribute ", quote(expected.name), " is missing");
    }
  }
  return "";
}

std::string signature_violation(const Node& node, const Schema& schema) {
  std::string problem = operand_violation(node.inputs(), schema.inputs, schema.min_inputs, "input");
  if (problem.empty()) problem = operand_violation(node.outputs(), schema.outputs, schema.min_outputs, "output");
  if (problem.empty()) problem = attribute_violation(node, schema);
  if (problem.empty() && schema.name == "Constant" && schema.domain.empty() && node.attributes.size() != 1) {
    problem = "it needs exactly one value";
  }
  return problem;
}

// Null for a sparse one.
TensorPtr constant_tensor(const Attribute& value) {
  const Ints& ints = value.list<Ints>();
  const auto& floats = value.list<Attribute::Floats>();
  const auto& strings = value.list<Attribute::Strings>();
  const auto count = static_cast<int64_t>(ints.size() + floats.size() + strings.size());
  const bool is_list =
      value.kind == AttrKind::kInts || value.kind == AttrKind::kFloats || value.kind == AttrKind::kStrings;
  if (value.kind == AttrKind::kTensor && !value.list<Attribute::Tensors>().empty())
    return value.list<Attribute::Tensors>()[0];
  if (!is_list && count != 1) return nullptr;
  const Ints dims = is_list ? Ints{count} : Ints{};
  if (value.name.starts_with("value_int"))
    return std::make_shared<Tensor>(Tensor::from_ints(ElemType::kInt64, dims, ints));
  if (value.name.starts_with("value_string")) return std::make_shared<Tensor>(Tensor::from_strings(dims, strings));
  const std::vector<double> numbers(floats.begin(), floats.end());
  return std::make_shared<Tensor>(Tensor::from_doubles(ElemType::kFloat, dims, numbers));
}

}  // namespace

std::string bind_operator(Node& node, const Opsets& opsets) {
  node.op = Op::kUnknown;
  node.schema = nullptr;
  const int64_t opset = opset_of(opsets, node.domain);
  const int newest = newest_opset(node.domain);
  if (node.callee != nullptr || newest == 0 || opset > newest) return "";
  const Schema* schema = find_schema(node.domain, node.op_type, opset);
  if (schema == nullptr) return cat("opset ", opset, " has no such operator");
  if (std::string problem = signature_violation(node, *schema); !problem.empty()) return problem;
  // What it computes depends on the caller.
  if (has_references(node)) return "";
  node.schema = schema;
  if (schema->domain.empty()) node.op = find_op(node.op_type);
  if (node.op == Op::Constant) node.output().data = constant_tensor(node.attributes[0]);
  return "";
}

void bind_operators(Model& model) {
  using Key = std::tuple<std::string_view, std::string_view, std::string_view>;
  std::map<Key, Function*> functions;
  for (const auto& function : model.functions) {
    if (!functions.emplace(Key(canonical_domain(function->domain), function->name, function->overload), function.get())
             .second) {
      throw InputError(cat("function ", quote(function->name), " is defined twice; export the model again"));
    }
  }
  for (Graph* root : model.roots()) {
    const Opsets& opsets = model.opsets_in(*root);
    for (const OpsetImport& import : opsets) {
      const int newest = newest_opset(import.domain);
      if (newest == 0 || import.version <= newest) continue;
      model.warn(cat("opset ", import.version, import.domain.empty() ? "" : " of " + printable(import.domain),
                     " is newer than ", newest, ", the last that this release knows; its operators are left alone"));
    }
    const auto bind = [&](Node& node) {
      const auto callee = functions.find(Key(canonical_domain(node.domain), node.op_type, node.overload));
      node.callee = callee == functions.end() ? nullptr : callee->second;
      const std::string problem = bind_operator(node, opsets);
      // ONNX Runtime puts this operator of its own in the standard's domain.
      if (!problem.empty() && node.op_type != "SimplifiedLayerNormalization")
        model.warn(cat(describe(node), " breaks its schema and is left alone: ", problem));
    };
    if (root->function != nullptr) {
      for_each_node(*root->function, bind);
    } else {
      for_each_node(*root, bind);
    }
  }
  callers_first(model);
}

std::string type_violation(const Node& node) {
  if (node.schema == nullptr) return "";
  const auto check = [&](const Value* value, const OperandSchema& operand) -> std::string {
    if (value == nullptr || !value->type.is_tensor() || value->elem() == ElemType::kUndefined) return "";
    if ((operand.tensor_types & type_bit(value->elem())) == 0)
      return cat(quote(operand.name), " cannot be ", value->elem());
    // The first few inputs are enough to fix each type parameter.
    for (size_t i = 0; operand.homogeneous && i < std::min(node.inputs().size(), node.schema->inputs.size()); ++i) {
      const Value* other = node.inputs()[i];
      if (other == nullptr || !other->type.is_tensor() || other->elem() == ElemType::kUndefined) continue;
      if (other->elem() != value->elem() && node.schema->inputs[i].type_parameter == operand.type_parameter) {
        return cat("it mixes ", other->elem(), " and ", value->elem());
      }
    }
    return "";
  };
  std::string problem;
  for (size_t i = 0; i < node.inputs().size() && problem.empty(); ++i)
    problem = check(node.inputs()[i], *node.schema->input(i));
  for (size_t i = 0; i < node.outputs().size() && problem.empty(); ++i)
    problem = check(node.outputs()[i], *node.schema->output(i));
  return problem;
}

}  // namespace tensoropt
