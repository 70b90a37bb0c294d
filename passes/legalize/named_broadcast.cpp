// Users store models with this function in them: docs/opsets.md fixes its name and both of its bodies.
#include "passes/legalize/named_broadcast.h"

#include <algorithm>
#include <map>

#include "ir/binding.h"
#include "ir/shapes/inference.h"
#include "ir/text.h"
#include "passes/direct_edits.h"

namespace tensoropt {
namespace {

constexpr std::string_view kDomain = "tensoropt";
constexpr std::string_view kName = "Broadcast";
constexpr std::string_view kSizes = "broadcast_sizes";
constexpr int64_t kFirstIrWithFunctions = 8;
constexpr int64_t kFirstOpsetWithExpand = 8;
constexpr int64_t kFirstOpsetWithValueInts = 12;

Value& add_node(Node& user, const Opsets& opsets, Op op, const Values& inputs, Attributes attributes,
                std::string name) {
  Node& node = user.graph().insert_node(&user);
  node.op_type = name_of(op);
  node.set_inputs(inputs);
  node.attributes = std::move(attributes);
  node.add_output().name = std::move(name);
  bind_operator(node, opsets);
  return node.output();
}

Attributes from_sizes(std::string attribute_name) {
  Attribute attribute = Attribute::of_ints(std::move(attribute_name), {});
  attribute.reference = kSizes;
  return {attribute};
}

std::unique_ptr<Function> make_function(int64_t opset) {
  auto function = std::make_unique<Function>();
  function->domain = kDomain;
  function->name = kName;
  function->required_attributes.emplace_back(kSizes);
  set_opset(function->opsets, "", opset);
  const auto add = [&](std::string name, Op op, const Values& inputs, Attributes attributes = {}) {
    return &add_node(function->body.sink(), function->opsets, op, inputs, std::move(attributes), std::move(name));
  };
  Value* input = &function->body.add_input("input");
  // Before opset 12, only the shape of a generated tensor can turn a list attribute into a value.
  Value* sizes = opset >= kFirstOpsetWithValueInts
                     ? add("sizes", Op::Constant, {}, from_sizes("value_ints"))
                     : add("sizes", Op::Shape, {add("sized", Op::RandomUniform, {}, from_sizes("shape"))});
  Value* shape = add("shape", Op::Shape, {input});
  Value* target = add("target", Op::Concat, {sizes, shape}, {Attribute::of_int("axis", 0)});
  function->body.add_output(*add("output", Op::Expand, {input, target}), {"output"});
  return function;
}

bool same_body(Function& a, Function& b) {
  if (a.body.inputs().size() != 1 || b.body.inputs().size() != 1) return false;
  std::map<const Value*, const Value*> twins{{a.body.inputs()[0], b.body.inputs()[0]}};
  const auto are_twins = [&](const Value* x, const Value* y) { return twins[x] == y; };
  const auto same_attribute = [](const Attribute& x, const Attribute& y) {
    return x.name == y.name && x.same_value(y);
  };
  const auto same_node = [&](const Node& x, const Node& y) {
    if (x.op_type != y.op_type || !canonical_domain(x.domain).empty() || x.callee != nullptr || x.outputs().size() != 1)
      return false;
    twins[x.outputs()[0]] = &y.output();
    return std::ranges::equal(x.inputs(), y.inputs(), are_twins) &&
           std::ranges::equal(x.attributes, y.attributes, same_attribute);
  };
  return std::ranges::equal(a.body.nodes(), b.body.nodes(), same_node) &&
         std::ranges::equal(a.body.outputs(), b.body.outputs(), are_twins);
}

bool has_our_body(Function& function) {
  return same_body(function, *make_function(kFirstOpsetWithValueInts)) ||
         same_body(function, *make_function(kFirstOpsetWithExpand));
}

Function* function_with_our_name(const Model& model) {
  const auto found = std::ranges::find_if(model.functions, [](const auto& function) {
    return function->domain == kDomain && function->name == kName && function->overload.empty();
  });
  return found != model.functions.end() ? found->get() : nullptr;
}

Opsets& imports_of(Model& model, Graph& graph) {
  Function* function = graph.root().function;
  return function != nullptr ? function->opsets : model.opsets;
}

// The dims that the Expand adds on the left, if they are fixed and it does nothing else.
std::optional<Ints> added_sizes(const Node& node) {
  if (node.op != Op::Expand || node.is_kept || node.cannot_run) return std::nullopt;
  const Value& input = node.input(0);
  if (!input.has_shape() || !node.output().has_shape() || node.output().rank() <= input.rank()) return std::nullopt;
  const std::span<const Dim> result = node.output().shape();
  if (!proven_equal(result.last(input.rank()), input.shape())) return std::nullopt;
  return constant_values(result.first(result.size() - input.rank()));
}

bool name_is_taken(Model& model) {
  if (Function* function = function_with_our_name(model)) return !has_our_body(*function);
  bool taken = false;
  for_each_node(model, [&](const Node& node) { taken |= node.domain == kDomain && node.op_type == kName; });
  return taken;
}

bool is_plain_call(const Node& call) {
  if (call.is_kept || call.inputs().size() != 1 || call.inputs()[0] == nullptr || call.outputs().size() != 1 ||
      call.outputs()[0] == nullptr || call.attributes.size() != 1)
    return false;
  const Attribute& sizes = call.attributes[0];
  return sizes.name == kSizes && sizes.kind == AttrKind::kInts && sizes.reference.empty() &&
         checked_count(sizes.list<Ints>());
}

// Turns calls into Expands. Equal targets are one constant, so that reading leaves nothing to simplify.
class CallReader {
 public:
  explicit CallReader(Model& model) : model_(model) {}

  void read(Node& call) {
    Opsets& imports = imports_of(model_, call.graph());
    if (opset_of(imports) == 0) set_opset(imports, "", opset_of(model_.opsets));
    Value& input = call.input(0);
    Ints sizes = call.attributes[0].list<Ints>();
    if (input.has_shape()) sizes.resize(sizes.size() + input.rank(), 1);
    Value* target = &constant(call, sizes);
    if (!input.has_shape()) {
      Value& shape = add_node(call, imports, Op::Shape, {&input}, {}, "");
      target = &add_node(call, imports, Op::Concat, {target, &shape}, {Attribute::of_int("axis", 0)}, "");
    }
    call.op_type = name_of(Op::Expand);
    call.domain.clear();
    call.callee = nullptr;
    call.attributes.clear();
    call.set_input(1, target);
    bind_operator(call, imports);
  }

 private:
  Value& constant(Node& user, const Ints& values) {
    const auto [known, is_new_graph] = constants_.try_emplace(&user.graph());
    for (size_t i = 0; is_new_graph && i < user.graph().initializers().size(); ++i) {
      Value* value = user.graph().initializers()[i];
      if (value->constant() != nullptr && value->elem() == ElemType::kInt64 && value->has_rank(1) &&
          value->type.elements)
        known->second.try_emplace(value->data->ints(), value);
    }
    Value*& value = known->second[values];
    if (value == nullptr) {
      value = &add_constant(
          model_, user,
          std::make_shared<const Tensor>(Tensor::from_ints(ElemType::kInt64, {std::ssize(values)}, values)));
    }
    return *value;
  }

  Model& model_;
  std::map<const Graph*, std::map<Ints, Value*>> constants_;
};

void drop_unused_import(Model& model, Graph& root) {
  bool is_used = false;
  for_each_node(root, [&](const Node& node) { is_used |= node.domain == kDomain; });
  if (&root == &model.graph)
    is_used |= std::ranges::any_of(model.functions, [](const auto& function) { return function->domain == kDomain; });
  if (!is_used)
    std::erase_if(imports_of(model, root), [](const OpsetImport& import) { return import.domain == kDomain; });
}

}  // namespace

bool write_named_broadcasts(Model& model) {
  std::vector<std::pair<Node*, Ints>> sites;
  Function* function = function_with_our_name(model);
  for_each_node(model, [&](Node& node) {
    if (function != nullptr && node.graph().root().function == function) return;
    if (auto sizes = added_sizes(node)) sites.emplace_back(&node, std::move(*sizes));
  });
  if (sites.empty() || opset_of(model.opsets) < kFirstOpsetWithExpand) return false;
  if (name_is_taken(model)) {
    model.warn(cat("the model has another operator named ", kDomain, '.', kName, ", so its broadcasts stay Expand"));
    return false;
  }
  if (function == nullptr) function = model.functions.emplace_back(make_function(opset_of(model.opsets))).get();
  raise_ir_version(model, kFirstIrWithFunctions);
  Values targets;
  for (auto& [node, sizes] : sites) {
    for (Opsets* imports : {&model.opsets, &imports_of(model, node->graph())}) {
      if (opset_of(*imports, kDomain) == 0) set_opset(*imports, kDomain, 1);
    }
    targets.push_back(&node->input(1));
    node->set_inputs({&node->input(0)});
    node->op_type = kName;
    node->domain = kDomain;
    node->callee = function;
    node->attributes = {Attribute::of_ints(std::string(kSizes), std::move(sizes))};
    bind_operator(*node, model.opsets_in(node->graph()));
  }
  erase_unused(std::move(targets));
  return true;
}

void read_named_broadcasts(Model& model) {
  Function* function = function_with_our_name(model);
  if (function == nullptr || !has_our_body(*function) || opset_of(model.opsets) < kFirstOpsetWithExpand) return;
  infer_shapes(model);
  CallReader reader(model);
  bool is_still_called = model.has_training_graphs;
  for_each_node(model, [&](Node& node) {
    if (node.callee == function && is_plain_call(node)) reader.read(node);
    is_still_called |= node.callee == function;
  });
  for (const auto& other : model.functions)
    for_each_node(other->defaults_owner, [&](const Node& node) { is_still_called |= node.callee == function; });
  if (is_still_called) return;
  std::erase_if(model.functions, [&](const auto& known) { return known.get() == function; });
  for (Graph* root : model.roots()) drop_unused_import(model, *root);
}

}  // namespace tensoropt
