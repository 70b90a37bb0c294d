#include "cmd/inspect/memory.h"

#include <algorithm>
#include <numeric>
#include <unordered_map>

#include "ir/node_queries.h"
#include "support/text.h"

namespace tensoropt {
namespace {

// Nothing if its size is not known.
std::optional<Shape> byte_factors(const Value& value) {
  const int bits = bit_width(value.elem());
  if (!value.has_shape() || bits == 0) return std::nullopt;
  Shape factors = bits % 8 == 0 ? value.shape() : Shape{ceil_div(element_count(value.shape()) * bits, 8)};
  if (bits % 8 == 0) factors.emplace_back(bits / 8);
  return std::ranges::any_of(factors, &Dim::is_unknown) ? std::nullopt : std::optional(factors);
}

// When each activation is alive, in steps. The nodes of a subgraph take their steps before that of its owner.
class Timeline {
 public:
  explicit Timeline(Graph& graph) {
    for (const Value* input : graph.inputs()) {
      if (!input->data && !input->sparse_data) begin(*input);
    }
    add_nodes(graph);
  }

  size_t unsized_values() const {
    return static_cast<size_t>(std::ranges::count_if(lives_, [](const Life& life) { return !life.bytes; }));
  }
  const Node* node_at(size_t step) const { return step < nodes_.size() ? nodes_[step] : nullptr; }

  size_t fullest_step(int64_t size) const {
    std::vector<double> growth(nodes_.size() + 2);
    for (const Life& life : lives_) {
      const double bytes = life.bytes ? estimate_product(*life.bytes, size) : 0;
      growth[life.first] += bytes;
      growth[life.last + 1] -= bytes;
    }
    std::partial_sum(growth.begin(), growth.end(), growth.begin());
    return static_cast<size_t>(std::ranges::max_element(growth) - growth.begin());
  }

  Amount bytes_at(size_t step) const {
    Amount sum;
    for (const Life& life : lives_) {
      if (life.bytes && life.first <= step && step <= life.last) sum.add(Amount(*life.bytes));
    }
    return sum;
  }

 private:
  struct Life {
    std::optional<Shape> bytes;
    size_t first;
    size_t last;
  };

  void begin(const Value& value) {
    places_[&value] = lives_.size();
    lives_.push_back({byte_factors(value), nodes_.size(), nodes_.size()});
  }

  // Returns whether it is an activation.
  bool keep_until(const Value& value, size_t step) {
    const auto place = places_.find(&value);
    if (place != places_.end()) lives_[place->second].last = std::max(lives_[place->second].last, step);
    return place != places_.end();
  }

  void add_nodes(Graph& graph) {
    for (Node& node : graph.nodes()) {
      if (node.op == Op::Constant) continue;
      for (const auto& subgraph : node.subgraphs) {
        for (const Value* input : subgraph->inputs()) begin(*input);
        add_nodes(*subgraph);
      }
      bool is_computed_in_runs = !is_deterministic(node);
      for_each_dependency(node,
                          [&](const Value& operand) { is_computed_in_runs |= keep_until(operand, nodes_.size()); });
      for (const Value* output : node.outputs()) {
        if (output != nullptr && is_computed_in_runs) begin(*output);
      }
      nodes_.push_back(&node);
    }
    for (const Value* output : graph.outputs()) keep_until(*output, std::max<size_t>(nodes_.size(), 1) - 1);
  }

  std::vector<Life> lives_;
  std::unordered_map<const Value*, size_t> places_;
  std::vector<const Node*> nodes_;
};

}  // namespace

std::optional<int64_t> PeakMemory::number() const {
  return candidates.size() == 1 ? candidates[0].number() : std::nullopt;
}

std::string PeakMemory::expression() const {
  std::vector<std::string> parts;
  for (const Amount& candidate : candidates) parts.push_back(candidate.expression());
  return parts.size() == 1 ? parts[0] : cat("max(", join(parts, ", "), ')');
}

PeakMemory find_peak_memory(Graph& graph) {
  const Timeline timeline(graph);
  PeakMemory peak{.unsized_values = timeline.unsized_values()};
  for (const int64_t size : {kUsualSize, int64_t{1}, kUsualSize * kUsualSize}) {
    const size_t step = timeline.fullest_step(size);
    if (size == kUsualSize) peak.node = timeline.node_at(step);
    Amount bytes = timeline.bytes_at(step);
    if (std::ranges::count(peak.candidates, bytes.expression(), &Amount::expression) == 0)
      peak.candidates.push_back(std::move(bytes));
  }
  return peak;
}

}  // namespace tensoropt
