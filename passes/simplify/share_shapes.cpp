// Shape plumbing. Inference knows the elements of small integer tensors as expressions over the input dims, so a
// tensor can be replaced by a constant, by an earlier one with the same elements, or by a cheaper way to get them.
#include <algorithm>
#include <unordered_map>

#include "ir/node_queries.h"
#include "passes/rewrite/rewriter.h"
#include "passes/simplify/dim_sources.h"
#include "passes/simplify/passes.h"

namespace tensoropt {
namespace {

// How many nodes would go with `node` if `still_read` gained a user each; counted only up to `enough`.
int nodes_freed(Node& node, const Values& still_read, int enough) {
  std::unordered_map<const Value*, size_t> uses_lost;
  std::vector<Node*> freed{&node};
  for (size_t i = 0; i < freed.size() && std::ssize(freed) < enough; ++i) {
    for (Value* input : freed[i]->inputs()) {
      Node* producer = input != nullptr ? input->producer() : nullptr;
      if (producer == nullptr || producer->op == Op::Constant || producer->outputs().size() != 1 ||
          !is_removable(*producer))
        continue;
      if (++uses_lost[input] == input->uses().size() && !input->is_pinned && std::ranges::count(still_read, input) == 0)
        freed.push_back(producer);
    }
  }
  return static_cast<int>(freed.size());
}

class Sharer {
 public:
  Sharer(Rewriter& rewriter, bool rebuilds) : rewriter_(rewriter), rebuilds_(rebuilds) {}

  void walk(Graph& graph) {
    const DimSources::Mark outer = sources_.mark();
    for (Value* input : graph.inputs()) sources_.add(*input);
    std::vector<Node*> nodes;
    for (Node& node : graph.nodes()) nodes.push_back(&node);
    for (Node* node : nodes) {
      if (node->is_erased()) continue;
      for (const auto& subgraph : node->subgraphs) walk(*subgraph);
      if (rebuilds_ && node->op == Op::Expand) read_target_from_tensor(*node);
      for (Value* output : node->outputs()) {
        if (output != nullptr && !node->is_erased() && !simplify(*output, *node)) sources_.add(*output);
      }
    }
    sources_.forget_after(outer);
  }

 private:
  bool replace(std::string_view rule, Value& value, const std::function<Value&()>& make) {
    return rewriter_.attempt(rule, *value.producer(), [&] { return rewriter_.replace_values({{&value, &make()}}); })
        .applied;
  }

  bool simplify(Value& value, Node& node) {
    const auto elements = value.constant() == nullptr && !value.uses().empty() ? known_elements(value) : std::nullopt;
    if (!elements || node.cannot_run) return false;
    if (const auto numbers = constant_values(*elements)) {
      return replace("fold-known-elements", value, [&]() -> Value& {
        return rewriter_.constant(Tensor::from_ints(value.elem(), *constant_values(value.shape()), *numbers));
      });
    }
    if (Value* twin = sources_.find_twin(value))
      return replace("reuse-equal-elements", value, [&]() -> Value& { return *twin; });
    return rebuilds_ && value.elem() == ElemType::kInt64 && value.rank() <= 1 && node.outputs().size() == 1 &&
           rebuild(value, node, *elements);
  }

  bool rebuild(Value& value, Node& node, const std::vector<Dim>& elements) {
    const int64_t opset = rewriter_.model().opset_in(node.graph());
    const auto plan = sources_.plan(elements, value.is_scalar(), opset);
    if (!plan || nodes_freed(node, sources_.operands(*plan, opset), plan->cost + 1) <= plan->cost) return false;
    const uint64_t newest = Value::newest_id();
    Value* rebuilt = nullptr;
    if (!replace("rebuild-cheaper", value, [&]() -> Value& { return *(rebuilt = &sources_.build(*plan, rewriter_)); }))
      return false;
    add_new_values(*rebuilt, newest);
    return true;
  }

  // A tensor of that shape may have come about since the target was put together.
  void read_target_from_tensor(Node& expand) {
    Value& target = expand.input(1);
    Node* concat = has_one_use(target) ? producer_if(target, Op::Concat) : nullptr;
    const auto elements = concat != nullptr ? known_elements(target) : std::nullopt;
    Value* tensor = elements ? sources_.find_tensor(*elements) : nullptr;
    if (tensor == nullptr || nodes_freed(*concat, {tensor}, 2) < 2) return;
    static_cast<void>(rewriter_.attempt("rebuild-cheaper", expand, [&] {
      return rewriter_.replace_values({{&target, &rewriter_.emit(Op::Shape, {tensor})}});
    }));
  }

  void add_new_values(Value& value, uint64_t newest_old) {
    if (value.id() <= newest_old || value.producer() == nullptr) return;
    for (Value* input : value.producer()->inputs()) add_new_values(*input, newest_old);
    sources_.add(value);
  }

  Rewriter& rewriter_;
  bool rebuilds_;
  DimSources sources_;
};

void share_all_shapes(Model& model, Rewriter& rewriter) {
  // What a rebuild saves is known only once the duplicates are gone.
  const int64_t before = rewriter.statistics().rewrites;
  for (Graph* root : model.roots()) Sharer(rewriter, false).walk(*root);
  if (rewriter.statistics().rewrites != before) return;
  for (Graph* root : model.roots()) Sharer(rewriter, true).walk(*root);
}

}  // namespace

const Pass& share_shapes_pass() {
  static const Pass kPass{"share-shapes",
                          "Compute each dim and each shape once, and fold what static dims decide",
                          {},
                          Pass::Stage::kSimplify,
                          {share_all_shapes, {"fold-known-elements", "reuse-equal-elements", "rebuild-cheaper"}}};
  return kPass;
}

}  // namespace tensoropt
