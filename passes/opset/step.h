// Taking one node across one version of its operator. Only passes/opset/ includes this.
#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "ir/node_queries.h"
#include "passes/rewrite/builder.h"
#include "support/text.h"

namespace tensoropt {

// An adapter edits `node`, a copy that is still bound to the version that it leaves, or replaces it.
class Step : public Builder {
 public:
  Step(Model& model, Draft& draft, Node& copy, int64_t wanted_opset)
      : Builder(model, copy, &draft), node(copy), target(wanted_opset) {
    write_for(kWritingOpset, true);
  }

  Node& node;
  const int64_t target;

  void replace(Value& result) { replace(Values{&result}); }
  void replace(Values results);
  bool is_replaced() const { return !results_.empty(); }
  // What now stands for each of the node's outputs.
  const Values& results() const { return is_replaced() ? results_ : node.outputs(); }

 private:
  Values results_;
};

void keep_first_inputs(Node& node, size_t count);
// A list that stays as it is while nodes are inserted.
std::vector<Node*> nodes_of(Graph& graph);

using Adapt = void (*)(Step&);

// `up` takes a node from the version before `version` to it, and `down` back. Either is null if there is nothing to
// do. Where one refuses, or the opset lacks the operator, the table of lowerings is next.
struct Adapter {
  std::vector<Op> ops;
  int version;
  Adapt up;
  Adapt down;
};

using Adapters = std::vector<Adapter>;

void add_axis_adapters(Adapters& adapters);
void add_broadcast_adapters(Adapters& adapters);
void add_control_flow_adapters(Adapters& adapters);
// Adds none: it is there for programs of the first release.
void add_expansions(Adapters& adapters);
void add_image_adapters(Adapters& adapters);
void add_layer_adapters(Adapters& adapters);
void add_parameter_adapters(Adapters& adapters);
void add_recent_adapters(Adapters& adapters);
void add_value_adapters(Adapters& adapters);

}  // namespace tensoropt
