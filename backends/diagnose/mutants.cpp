#include "backends/diagnose/mutants.h"

#include <algorithm>

#include "backends/diagnose/subject.h"
#include "backends/feeds.h"
#include "backends/probe/samples.h"
#include "ir/converted.h"
#include "ir/node_queries.h"
#include "ir/shapes/inference.h"
#include "passes/pipeline.h"
#include "passes/rewrite/builder.h"
#include "passes/types/edits.h"
#include "support/errors.h"
#include "support/text.h"

namespace tensoropt::diagnosis {
namespace {

class Mutator {
 public:
  Mutator(const Example& origin, Lab& lab)
      : origin_(origin), node_(*origin.node), lab_(lab), is_alone_(origin.specimen.nodes().size() == 1) {}

  std::vector<Example> run() {
    vary_constness();
    vary_attributes();
    vary_parameters();
    vary_types();
    vary_opset();
    fix_dims();
    if (is_alone_) vary_shapes();
    add_usual_cases();
    return std::move(mutants_);
  }

 private:
  void mutate(const std::function<void(Model&, Node&, Feed&)>& edit) {
    const Specimen copy{copy_of(*origin_.specimen.model)};
    Feed inputs = origin_.specimen.inputs;
    infer_shapes(*copy.model);
    edit(*copy.model, *copy.maker_of(key_of(node_)), inputs);
    std::optional<Specimen> made = completed(copy.model, inputs);
    const Node* node = made ? made->maker_of(key_of(node_)) : nullptr;
    if (node != nullptr && node->op_type == node_.op_type) mutants_.push_back({std::move(*made), node});
  }

  std::optional<Tensor> value_of(const Value& value) const {
    if (value.data) return *value.data;
    if (origin_.specimen.inputs.contains(value.name)) return origin_.specimen.inputs.at(value.name).tensor;
    const std::shared_ptr<Model> copy = copy_of(*origin_.specimen.model);
    const Node* maker = Specimen{copy}.maker_of(value.name);
    if (maker == nullptr || !value.type.is_tensor()) return std::nullopt;
    copy->graph.add_output(
        **std::ranges::find_if(maker->outputs(),
                               [&](const Value* each) { return each != nullptr && each->name == value.name; }),
        {value.name});
    return value.is_output() ? std::nullopt
                             : std::optional(reference_results(*copy, origin_.specimen.inputs).back().tensor);
  }

  void vary_constness() {
    constexpr size_t kMostOperands = 5;
    for (size_t i = 0; i < std::min(node_.inputs().size(), kMostOperands); ++i) {
      const std::optional<Tensor> tensor = node_.inputs()[i] != nullptr ? value_of(node_.input(i)) : std::nullopt;
      if (!tensor || !is_number(tensor->elem)) continue;
      const bool was_constant = node_.input(i).constant() != nullptr;
      // Nearly every backend wants its shapes and axes constant, which is another fault.
      if (was_constant && (!carries_data(node_.role(i)) || !lab_.carries(*tensor, false))) continue;
      mutate([&](Model& model, Node& node, Feed& inputs) {
        if (!was_constant) return node.set_input(i, &Builder(model, node).constant(*tensor));
        Value& input = model.graph.add_input(node.input(i).name + "_given");
        input.declared = std::make_shared<ValueInfo>(input.name, declare(type_of({.tensor = *tensor})));
        inputs[input.name].tensor = *tensor;
        node.set_input(i, &input);
      });
      if (was_constant && node_.input(i).uses().size() > 1) set_constant(i, *tensor);
    }
  }

  void set_constant(size_t input, const Tensor& tensor) {
    mutate([&](Model& model, Node& node, Feed&) { node.set_input(input, &Builder(model, node).constant(tensor)); });
  }

  void set(const Attribute& attribute) {
    mutate([&](Model&, Node& node, Feed&) { node.set_attribute(attribute); });
  }

  void vary_attribute(const AttributeSchema& formal) {
    const std::string name(formal.name);
    const Attribute* given = node_.attribute(name);
    if (name == "to" || name == "stash_type" || name == "saturate" || name == "training_mode" || name == "block_size" ||
        name.ends_with("dtype"))
      return;
    const bool is_usual =
        given == nullptr || (formal.kind == AttrKind::kString && node_.string_attr(name) == formal.fallback);
    if (formal.kind == AttrKind::kInt && (given != nullptr || !formal.fallback.empty())) {
      const int64_t own = node_.int_attr(name);
      const Value* x = node_.optional_input(0);
      const auto rank = static_cast<int64_t>(x != nullptr && x->has_shape() ? x->rank() : 1);
      if (name == "axis") set(Attribute::of_int(name, own < 0 ? own + rank : own - rank));
      set(Attribute::of_int(
          name, name == "axis" ? ((own + rank) % std::max<int64_t>(rank, 1) == rank - 1 ? std::max<int64_t>(rank - 2, 0)
                                                                                        : rank - 1)
                               : (own == 1 ? 0 : 1)));
    } else if (formal.kind == AttrKind::kFloat && (given != nullptr || !formal.fallback.empty())) {
      const float usual = formal.fallback.empty() ? 1 : std::stof(std::string(formal.fallback));
      set(Attribute::of_float(name, node_.float_attr(name) != usual ? usual : 2 * usual + (usual == 0 ? 0.5F : 0)));
    } else if (!is_usual && !formal.required && name != "kernel_shape") {
      mutate([&](Model&, Node& node, Feed&) { node.remove_attribute(name); });
      if (name == "pads") set(Attribute::of_ints(name, Ints(given->list<Ints>().size(), 1)));
    } else if (formal.kind == AttrKind::kString && (name == "mode" || name == "approximate")) {
      for (const char* word : {"linear", "edge", "CRD", "tanh", "nearest"}) {
        if (word != formal.fallback) set(Attribute::of_string(name, word));
      }
    }
  }

  void vary_attributes() {
    for (size_t i = 0; node_.schema != nullptr && i < node_.schema->attributes.size(); ++i)
      vary_attribute(node_.schema->attributes[i]);
  }

  // Inputs that do an attribute's work, and those that may be left out.
  void vary_parameters() {
    for (size_t i = 1; node_.schema != nullptr && i < node_.inputs().size(); ++i) {
      if (node_.inputs()[i] == nullptr) continue;
      if (node_.schema->input(i)->arity == OperandSchema::Arity::kOptional && i + 1 == node_.inputs().size())
        mutate([&](Model&, Node& node, Feed&) {
          node.set_inputs(Values(node.inputs().begin(), node.inputs().end() - 1));
        });
      const Tensor* tensor = node_.input(i).constant();
      if (tensor == nullptr || !is_number(tensor->elem)) continue;
      if (broadcasts(node_.role(i)) && tensor->dims.size() > 1 && tensor->dims[0] == 1)
        set_constant(i, tensor->reshaped({std::ranges::find_if(tensor->dims, [](int64_t dim) { return dim != 1; }),
                                          tensor->dims.end()}));
      if (is_float(tensor->elem) && tensor->count() == 1)
        set_constant(
            i, Tensor::from_doubles(tensor->elem, tensor->dims, std::vector{tensor->doubles()[0] == 3 ? 2.0 : 3.0}));
      if (node_.schema->input(i)->name == "axes" && tensor->count() > 1 && node_.op != Op::Slice)
        set_constant(i, Tensor::from_ints(tensor->elem, {1}, std::vector{std::ranges::min(tensor->ints())}));
    }
  }

  void vary_types() {
    std::vector<ElemType> seen{ElemType::kFloat};
    for (size_t i = 0; i < node_.inputs().size(); ++i) {
      const ElemType from =
          node_.inputs()[i] != nullptr && carries_data(node_.role(i)) ? node_.input(i).elem() : ElemType::kFloat;
      if (!is_number(from) || std::ranges::count(seen, from) > 0 || node_.schema == nullptr) continue;
      seen.push_back(from);
      for (const ElemType to : {ElemType::kFloat, from == ElemType::kInt32 ? ElemType::kInt64 : ElemType::kInt32}) {
        if ((node_.schema->input(i)->tensor_types & type_bit(to)) != 0 && (to == ElemType::kFloat || !is_float(from)))
          retype(node_.schema->input(i)->type_parameter, to);
      }
    }
    if (node_.op != Op::Cast) return;
    for (const ElemType to : {ElemType::kFloat, ElemType::kInt32}) {
      if (to != node_.output().elem() && to != node_.input(0).elem())
        set(Attribute::of_int("to", static_cast<int64_t>(to)));
    }
  }

  void retype(std::string_view type_parameter, ElemType to) {
    mutate([&](Model& model, Node& node, Feed& inputs) {
      for (size_t i = 0; i < node.inputs().size(); ++i) {
        if (node.inputs()[i] == nullptr || node.schema->input(i)->type_parameter != type_parameter) continue;
        const std::optional<Tensor> tensor = value_of(node_.input(i));
        if (!tensor) continue;
        Value& value = node.input(i).constant() != nullptr ? Builder(model, node).constant(converted(*tensor, to))
                                                           : model.graph.add_input(cat(node.input(i).name, '_', to, i));
        if (value.is_input) inputs[value.name].tensor = converted(*tensor, to);
        if (value.is_input)
          value.declared = std::make_shared<ValueInfo>(value.name, declare(type_of(inputs[value.name])));
        node.set_input(i, &value);
      }
    });
  }

  // The legalizer knows how to give each operator another rank, broadcast or opset.
  void legalize(const std::string& clause, std::optional<int64_t> opset = {}) try {
    const std::shared_ptr<Model> model = copy_of(*origin_.specimen.model);
    Options options{.opset = opset, .passes = {"wrap-scalars", "fit-ranks", "spell-broadcasts", "fold-constants"}};
    if (!clause.empty())
      options.target = parse_profile(cat("[ops.\"", qualified_op(node_), "\"]\n", clause), "a mutant");
    const Result result = optimize(*model, options);
    if (result.statistics.rewrites == 0 && result.opset_after == result.opset_before) return;
    const std::optional<Specimen> made = completed(model, origin_.specimen.inputs);
    for (Node* node : made ? made->nodes() : Nodes()) {
      if (node->op != node_.op || node->domain != node_.domain) continue;
      const Specimen part = is_alone_ ? Subject(*made, lab_).cut({&node, 1}) : *made;
      if (!part.inputs.empty() && (!is_alone_ || part.nodes().size() == 1))
        mutants_.push_back({part, part.maker_of(key_of(*node))});
      return;
    }
  } catch (const InputError&) {  // NOLINT(bugprone-empty-catch)
    // It has no such form.
  }

  void vary_opset() {
    constexpr int64_t kWidelyRead = 13;
    const int64_t other = node_.version() > kWidelyRead ? node_.version() - 1 : kWidelyRead;
    if (node_.op != Op::kUnknown && find_schema("", node_.op_type, other) != nullptr &&
        find_schema("", node_.op_type, other) != node_.schema)
      legalize("", other);
  }

  void vary_shapes() {
    size_t rank = 0;
    bool has_scalar = false;
    for (size_t i = 0; i < node_.inputs().size(); ++i) {
      if (node_.inputs()[i] == nullptr || !node_.input(i).has_shape() || !carries_data(node_.role(i))) continue;
      rank = std::max(rank, node_.input(i).rank());
      has_scalar |= node_.input(i).is_scalar();
    }
    if (has_scalar || node_.optional_output(0) == nullptr || node_.output().is_scalar()) legalize("scalar = false");
    legalize(cat("operands.input0.min_rank = ", rank + 1));
    if (rank + 1 < 4) legalize("operands.input0.min_rank = 4");
    if (rank > 1) legalize(cat("max_rank = ", rank - 1));
    if (rank > 3) legalize("max_rank = 2");
    legalize("broadcast = \"same-rank\"");
    legalize("broadcast = \"explicit\"");
    if (has_trait(node_.op, kReshaping) && rank > 0 && node_.op != Op::Squeeze) reshape_input(rank == 3 ? 4 : 3);
  }

  void fix_dims() {
    const auto is_dynamic = [](const Value* input) { return !input->has_shape() || !constant_values(input->shape()); };
    if (std::ranges::none_of(origin_.specimen.model->graph.inputs(), is_dynamic)) return;
    mutate([](Model& model, Node&, Feed& inputs) {
      for (Value* input : model.graph.inputs()) {
        if (inputs.contains(input->name)) input->declared->type = declare(type_of(inputs.at(input->name)));
      }
    });
  }

  // The same elements at another rank, for an operator that the legalizer does not refit.
  void reshape_input(size_t rank) {
    mutate([&](Model&, Node& node, Feed& inputs) {
      Value& x = node.input(0);
      if (!inputs.contains(x.name)) return;
      Ints& dims = inputs[x.name].tensor.dims;
      for (; dims.size() > rank; dims.pop_back()) dims[dims.size() - 2] *= dims.back();
      dims.resize(rank, 1);
      x.declared = std::make_shared<ValueInfo>(x.name, declare(type_of(inputs[x.name])));
    });
  }

  void add_usual_cases() {
    for (const probe::Case& sample :
         node_.op != Op::kUnknown ? probe::usual_cases(node_.op) : std::vector<probe::Case>()) {
      try {
        probe::BuiltCase built = probe::build(sample);
        const Specimen usual{std::move(built.model), built.inputs, built.outputs};
        infer_shapes(*usual.model);
        if (usual.nodes().size() == 1) mutants_.push_back({usual, usual.nodes()[0]});
      } catch (const RunError&) {  // NOLINT(bugprone-empty-catch)
        // Nothing is known to be right.
      }
    }
  }

  const Example& origin_;
  const Node& node_;
  Lab& lab_;
  bool is_alone_;
  std::vector<Example> mutants_;
};

}  // namespace

std::vector<Example> mutants_of(const Example& origin, Lab& lab) { return Mutator(origin, lab).run(); }

}  // namespace tensoropt::diagnosis
