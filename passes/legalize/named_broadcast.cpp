// Users store models with this function in them: docs/lowering.md fixes its name and both of its bodies.
#include "passes/legalize/named_broadcast.h"

#include <algorithm>
#include <map>

#include "ir/binding.h"
#include "ir/node_queries.h"
#include "ir/shapes/inference.h"
#include "passes/rewrite/builder.h"
#include "passes/rewrite/direct_edits.h"
#include "support/text.h"

namespace tensoropt {
namespace {

constexpr std::string_view kDomain = "tensoropt";
constexpr std::string_view kName = "Broadcast";
constexpr std::string_view kSizes = "broadcast_sizes";
constexpr int64_t kFirstIrWithFunctions = 8;
constexpr int64_t kFirstOpsetWithValueInts = 12;

std::unique_ptr<Function> make_function(Model& model, int64_t opset) {
  auto function = std::make_unique<Function>();
  function->domain = kDomain;
  function->name = kName;
  function->required_attributes.emplace_back(kSizes);
  set_opset(function->opsets, "", opset);
  Builder builder(model, function->body.sink());
  const auto add = [&](std::string name, Op op, const Values& inputs, Attributes attributes = {}) {
    Value& value = builder.emit(op, inputs, std::move(attributes));
    value.name = std::move(name);
    return &value;
  };
  Value* input = &function->body.add_input("input");
  Attribute listed = Attribute::of_ints("value_ints", {});
  listed.reference = kSizes;
  // Before opset 12 no operator turns a list attribute into a value, so each call passes the sizes too.
  Value* sizes =
      opset >= kFirstOpsetWithValueInts ? add("sizes", Op::Constant, {}, {listed}) : &function->body.add_input("sizes");
  Value* shape = add("shape", Op::Shape, {input});
  Value* target = add("target", Op::Concat, {sizes, shape}, {Attribute::of_int("axis", 0)});
  function->body.add_output(*add("output", Op::Expand, {input, target}), {"output"});
  return function;
}

bool same_body(Function& a, Function& b) {
  if (a.body.inputs().size() != b.body.inputs().size()) return false;
  std::map<const Value*, const Value*> twins;
  for (size_t i = 0; i < a.body.inputs().size(); ++i) twins[a.body.inputs()[i]] = b.body.inputs()[i];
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

bool has_our_body(Model& model, Function& function) {
  return same_body(function, *make_function(model, kFirstOpsetWithValueInts)) ||
         same_body(function, *make_function(model, kFirstOpsetWithExpand));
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
  if (Function* function = function_with_our_name(model)) return !has_our_body(model, *function);
  bool taken = false;
  for_each_node(model, [&](const Node& node) { taken |= node.domain == kDomain && node.op_type == kName; });
  return taken;
}

bool is_plain_call(const Node& call) {
  if (call.is_kept || call.inputs().size() != call.callee->body.inputs().size() ||
      std::ranges::count(call.inputs(), nullptr) > 0 || call.outputs().size() != 1 || call.outputs()[0] == nullptr ||
      call.attributes.size() != 1)
    return false;
  const Attribute& sizes = call.attributes[0];
  if (sizes.name != kSizes || sizes.kind != AttrKind::kInts || !sizes.reference.empty()) return false;
  return checked_count(sizes.list<Ints>()) &&
         (call.inputs().size() == 1 || known_ints(call.input(1)) == sizes.list<Ints>());
}

// Equal vectors are one constant, so that neither reading nor writing leaves anything to simplify.
class IntVectors {
 public:
  explicit IntVectors(Model& model) : model_(model) {}

  Value& constant_for(Node& user, const Ints& values) {
    const auto [known, is_new_graph] = constants_.try_emplace(&user.graph());
    for (size_t i = 0; is_new_graph && i < user.graph().initializers().size(); ++i) {
      Value* value = user.graph().initializers()[i];
      if (value->constant() != nullptr && value->elem() == ElemType::kInt64 && value->has_rank(1) &&
          value->type.elements)
        known->second.try_emplace(value->data->ints(), value);
    }
    Value*& value = known->second[values];
    if (value == nullptr) {
      value = &Builder(model_, user).ints(values);
    }
    return *value;
  }

 private:
  Model& model_;
  std::map<const Graph*, std::map<Ints, Value*>> constants_;
};

void turn_into_expand(Model& model, Node& call, IntVectors& vectors) {
  Opsets& imports = imports_of(model, call.graph());
  if (opset_of(imports) == 0) set_opset(imports, "", opset_of(model.opsets));
  Value& input = call.input(0);
  Ints sizes = call.attributes[0].list<Ints>();
  if (input.has_shape()) sizes.resize(sizes.size() + input.rank(), 1);
  Value* target = &vectors.constant_for(call, sizes);
  if (!input.has_shape()) {
    Builder builder(model, call);
    target = &builder.concat({target, &builder.emit(Op::Shape, {&input})});
  }
  call.op_type = name_of(Op::Expand);
  call.domain.clear();
  call.callee = nullptr;
  call.attributes.clear();
  call.set_input(1, target);
  bind_operator(call, imports);
}

void drop_broadcast_import(Model& model, Graph& root) {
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
  if (function == nullptr) function = model.functions.emplace_back(make_function(model, opset_of(model.opsets))).get();
  raise_ir_version(model, kFirstIrWithFunctions);
  Values targets;
  for (const auto& [node, sizes] : sites) {
    for (Opsets* imports : {&model.opsets, &imports_of(model, node->graph())}) {
      if (opset_of(*imports, kDomain) == 0) set_opset(*imports, kDomain, 1);
    }
    targets.push_back(&node->input(1));
    node->set_inputs({&node->input(0)});
    node->op_type = kName;
    node->domain = kDomain;
    node->callee = function;
    node->attributes = {Attribute::of_ints(std::string(kSizes), sizes)};
    bind_operator(*node, model.opsets_in(node->graph()));
  }
  erase_unused(std::move(targets));
  if (function->body.inputs().size() == 1) return true;
  IntVectors vectors(model);
  for (const auto& [node, sizes] : sites) node->set_input(1, &vectors.constant_for(*node, sizes));
  return true;
}

void read_named_broadcasts(Model& model) {
  Function* function = function_with_our_name(model);
  if (function == nullptr || !has_our_body(model, *function) || opset_of(model.opsets) < kFirstOpsetWithExpand) return;
  infer_shapes(model);
  IntVectors vectors(model);
  Values passed_sizes;
  bool is_still_called = model.has_training_graphs;
  for_each_node(model, [&](Node& node) {
    if (node.callee == function && is_plain_call(node)) {
      passed_sizes.push_back(node.optional_input(1));
      turn_into_expand(model, node, vectors);
    }
    is_still_called |= node.callee == function;
  });
  erase_unused(std::move(passed_sizes));
  for (const auto& other : model.functions)
    for_each_node(*other, [&](const Node& node) { is_still_called |= node.callee == function; });
  if (is_still_called) return;
  std::erase_if(model.functions, [&](const auto& known) { return known.get() == function; });
  for (Graph* root : model.roots()) drop_broadcast_import(model, *root);
}

}  // namespace tensoropt
