#include "passes/lower/loop.h"

namespace tensoropt {
namespace {

// Its dims are left open, so that the declaration names nothing of the outer graph.
ValueInfo info_of(const Value& value) {
  return {"", declare(Type::tensor(needed_elem(value), Shape(rank_of(value), Dim::unknown())))};
}

}  // namespace

Node& emit_loop(Builder& b, const Values& operands, const std::function<Values(Value&, const Values&)>& body) {
  Node& next = b.next();
  // In the draft from the start, so that it goes with its body if that is refused.
  Node& loop = next.graph().insert_node(&next);
  b.draft().nodes.push_back(&loop);
  const size_t place = b.draft().nodes.size() - 1;
  loop.op_type = name_of(Op::Loop);
  loop.set_inputs(operands);
  loop.attributes = {{"body", AttrKind::kGraph, Ints{0}}};
  Graph& graph = loop.add_subgraph();
  graph.name = "step";
  graph.depth = next.graph().depth + 1;
  for (const Value* operand : operands) {
    Value& input = graph.add_input("");
    input.type = Type::tensor(operand->elem(), operand->type.shape);
    input.declared = std::make_shared<ValueInfo>(info_of(*operand));
  }
  b.insert_before(graph.sink());
  Values results = body(*graph.inputs()[0], {graph.inputs().begin() + 2, graph.inputs().end()});
  results.insert(results.begin(), graph.inputs()[1]);
  for (Value* result : results) graph.add_output(b.emit(Op::Identity, {result}), info_of(*result));
  for (size_t i = 1; i < results.size(); ++i) loop.add_output();
  b.insert_before(next);
  // It is judged after its body.
  b.draft().nodes.erase(b.draft().nodes.begin() + static_cast<ptrdiff_t>(place));
  b.adopt(loop, b.opset());
  return loop;
}

}  // namespace tensoropt
