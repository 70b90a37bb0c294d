#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "ir/dim/pool.h"
#include "ir/graph.h"

namespace tensoropt {

inline constexpr int64_t kNewestIrVersion = 14;

struct OpsetImport {
  std::string domain;
  int64_t version = 0;
  std::string extras;
};
using Opsets = std::vector<OpsetImport>;

// 0 if the domain is not imported.
int64_t opset_of(const Opsets& opsets, std::string_view domain = "");
void set_opset(Opsets& opsets, std::string_view domain, int64_t version);

struct Function {
  Function() { body.function = this; }

  std::string domain;
  std::string name;
  std::string overload;
  Opsets opsets;
  std::vector<std::string> required_attributes;
  // Holds the attributes that have defaults, with any graphs among them.
  Graph defaults_owner;
  Node& defaults = defaults_owner.insert_node();
  Graph body;
  std::string extras;
};

struct Model {
  int64_t ir_version = 0;
  Opsets opsets;
  Graph graph;
  std::vector<std::unique_ptr<Function>> functions;
  std::string extras;

  // They are among the extras, and may call the functions.
  bool has_training_graphs = false;
  // The symbols in the values' types.
  std::unique_ptr<DimPool> dims = std::make_unique<DimPool>();
  // The files that its external data came from, which writing must not damage.
  std::vector<std::string> data_files;
  // What was odd but understood, for the user.
  std::vector<std::string> warnings;
  // The least and the greatest element of an input, by its name, as the user has promised.
  std::map<std::string, std::pair<double, double>, std::less<>> input_bounds;

  // The imports in force in a graph: its function's, or the model's.
  const Opsets& opsets_in(Graph& scope) const;
  int64_t opset_in(Graph& scope) const { return opset_of(opsets_in(scope)); }
  // The main graph, then the functions' bodies.
  std::vector<Graph*> roots();
  void warn(std::string message);
};

// Those of its body, and of the graphs among its defaults.
void for_each_node(Function& function, const std::function<void(Node&)>& visit);
// In subgraphs and function bodies too.
void for_each_node(Model& model, const std::function<void(Node&)>& visit);
void for_each_graph(Model& model, const std::function<void(Graph&)>& visit);

// Each function comes before those that it calls. Throws InputError on recursion.
std::vector<Function*> callers_first(Model& model);

}  // namespace tensoropt
