#include "cmd/diff/node_matching.h"

#include <algorithm>
#include <map>

#include "support/hash.h"

namespace tensoropt {
namespace {

using Key = uint64_t (*)(const Fingerprints&);
using Prints = std::vector<const Fingerprints*>;

uint64_t whole_place(const Fingerprints& p) { return hash_combine(p.exact.upstream, p.exact.downstream); }
uint64_t whole_place_and_names(const Fingerprints& p) { return hash_combine(whole_place(p), p.names); }
uint64_t place_in_outline(const Fingerprints& p) { return hash_combine(p.outline.upstream, p.outline.downstream); }
uint64_t same_origin(const Fingerprints& p) { return p.exact.upstream; }
uint64_t same_readers(const Fingerprints& p) { return p.exact.downstream; }
uint64_t same_content(const Fingerprints& p) { return p.exact.own; }
uint64_t content_and_label(const Fingerprints& p) { return hash_combine(p.exact.own, p.label); }
uint64_t same_outline(const Fingerprints& p) { return p.outline.own; }
uint64_t op_and_names(const Fingerprints& p) { return hash_combine(p.op, p.names); }
uint64_t op_and_label(const Fingerprints& p) { return hash_combine(p.op, p.label); }
uint64_t same_op(const Fingerprints& p) { return p.op; }
uint64_t same_names(const Fingerprints& p) { return p.names; }

// Nodes of both graphs that have one key.
struct Rivals {
  Prints before;
  Prints after;
};

std::vector<uint64_t> output_numbers(const GraphPair& graphs, bool of_before) {
  std::vector<uint64_t> numbers((of_before ? graphs.before : graphs.after)->outputs().size());
  for (size_t i = 0; i < graphs.outputs.size(); ++i) {
    if (graphs.outputs[i]) numbers[of_before ? i : *graphs.outputs[i]] = i + 1;
  }
  return numbers;
}

// Each stage takes time in proportion to the graphs, and there is a fixed number of them.
class NodeMatcher {
 public:
  NodeMatcher(const GraphPair& graphs, const PairNumbers& paired, Matching& matching)
      : matching_(matching),
        before_(take_fingerprints(*graphs.before, paired, output_numbers(graphs, true))),
        after_(take_fingerprints(*graphs.after, paired, output_numbers(graphs, false))) {
    for (const auto* side : {&before_, &after_}) {
      for (const Fingerprints& prints : *side) prints_[prints.node] = &prints;
    }
    for (Value* input : graphs.before->inputs()) sources_.emplace_back(input, matching.values.of(input));
    for (size_t i = 0; i < graphs.outputs.size(); ++i) {
      if (graphs.outputs[i])
        operands_.emplace_back(&graphs.before->output(i), &graphs.after->output(*graphs.outputs[i]));
    }
  }

  // From the surest evidence to the weakest. Names come after structure, since exporters number them.
  void run() {
    for (const Key key : {whole_place_and_names, whole_place}) match_unique(key);
    match_in_order(whole_place);
    for (const Key key : {place_in_outline, same_origin, same_readers}) match_unique(key);
    spread_afresh(same_content);
    for (const Key key : {op_and_names, content_and_label, same_content}) match_unique(key);
    for (const Key key : {same_content, same_outline, same_op}) spread_afresh(key);
    match_in_order(place_in_outline);
    for (const Key key : {op_and_label, same_names}) match_unique(key);
    spread_afresh(same_op);
    bridges_gaps_ = true;
    spread_afresh(same_op);
    bridges_gaps_ = false;
    for (const Key key : {same_origin, same_readers}) match_in_order(key);
  }

 private:
  using ValuePairs = std::vector<std::pair<Value*, Value*>>;

  // Null unless it is of these graphs, and has no twin yet.
  const Fingerprints* if_free(const Node* node) const {
    const auto found = prints_.find(node);
    return found == prints_.end() || matching_.nodes.of(node) != nullptr ? nullptr : found->second;
  }

  void match(Node& a, Node& b) {
    if (!matching_.nodes.pair(&a, &b)) return;
    for (size_t i = 0; i < a.outputs().size(); ++i) {
      if (matching_.values.pair(a.outputs()[i], b.optional_output(i)))
        sources_.emplace_back(a.outputs()[i], &b.output(i));
    }
    for (size_t i = 0; i < a.inputs().size(); ++i) {
      if (a.inputs()[i] != nullptr && b.optional_input(i) != nullptr) operands_.emplace_back(&a.input(i), &b.input(i));
    }
  }

  // In the order of the first graph.
  std::vector<Rivals> rivals_by(Key key) const {
    std::vector<Rivals> all;
    std::unordered_map<uint64_t, size_t> places;
    for (const Fingerprints& prints : before_) {
      if (if_free(prints.node) == nullptr) continue;
      const auto [place, is_new] = places.try_emplace(key(prints), all.size());
      (is_new ? all.emplace_back() : all[place->second]).before.push_back(&prints);
    }
    for (const Fingerprints& prints : after_) {
      const auto place = places.find(key(prints));
      if (place != places.end() && if_free(prints.node) != nullptr) all[place->second].after.push_back(&prints);
    }
    return all;
  }

  void match_if_unique(const Rivals& rivals) {
    if (rivals.before.size() == 1 && rivals.after.size() == 1) match(*rivals.before[0]->node, *rivals.after[0]->node);
  }

  void match_unique(Key key) {
    for (const Rivals& rivals : rivals_by(key)) match_if_unique(rivals);
  }

  // For nodes that nothing tells apart. Each choice settles the nodes around it before the next is made.
  void match_in_order(Key key) {
    spread_afresh(key);
    for (const Rivals& rivals : rivals_by(key)) {
      auto next = rivals.after.begin();
      for (const Fingerprints* prints : rivals.before) {
        while (next != rivals.after.end() && if_free((*next)->node) == nullptr) ++next;
        if (next == rivals.after.end()) break;
        match(*prints->node, *(*next)->node);
        spread(key);
      }
    }
  }

  void match_producers(const Value& a, const Value& b, Key key) {
    const Fingerprints* first = if_free(a.producer());
    const Fingerprints* second = if_free(b.producer());
    if (first == nullptr || second == nullptr) return;
    if (key(*first) == key(*second)) return match(*first->node, *second->node);
    if (bridges_gaps_) bridge_gap(*first->node, *second->node);
  }

  bool look_alike(const Node* a, const Node* b) const {
    return if_free(a) != nullptr && if_free(b) != nullptr && same_outline(*if_free(a)) == same_outline(*if_free(b));
  }

  // Two operators differ before one reader: one was put in, taken out, or replaced, if the nodes above then fit again.
  void bridge_gap(Node& a, Node& b) {
    const Value* above_a = a.optional_input(0);
    const Value* above_b = b.optional_input(0);
    if (above_a == nullptr || above_b == nullptr) return;
    if (matching_.values.of(above_a) == above_b) return match(a, b);
    if (look_alike(&a, above_b->producer())) return match(a, *above_b->producer());
    if (look_alike(above_a->producer(), &b)) return match(*above_a->producer(), b);
    if (look_alike(above_a->producer(), above_b->producer())) match(a, b);
  }

  void match_readers(const Value& a, const Value& b, Key key) {
    std::map<std::pair<uint64_t, uint32_t>, Rivals> by_key;
    for (const Value* value : {&a, &b}) {
      for (const Use& use : value->uses()) {
        const Fingerprints* prints = if_free(use.node);
        if (prints == nullptr) continue;
        Rivals& rivals = by_key[{key(*prints), use.index}];
        (value == &a ? rivals.before : rivals.after).push_back(prints);
      }
    }
    for (const auto& [place, rivals] : by_key) match_if_unique(rivals);
  }

  // The neighbours of a pair are a pair, if they have one key.
  void spread(Key key) {
    while (operands_seen_ < operands_.size() || sources_seen_ < sources_.size()) {
      if (operands_seen_ < operands_.size()) {
        const auto [a, b] = operands_[operands_seen_++];
        match_producers(*a, *b, key);
      } else if (const auto [a, b] = sources_[sources_seen_++]; b != nullptr) {
        match_readers(*a, *b, key);
      }
    }
  }

  void spread_afresh(Key key) {
    operands_seen_ = sources_seen_ = 0;
    spread(key);
  }

  Matching& matching_;
  std::vector<Fingerprints> before_;
  std::vector<Fingerprints> after_;
  std::unordered_map<const Node*, const Fingerprints*> prints_;
  // What matched nodes read in one place, and what they give.
  ValuePairs operands_;
  ValuePairs sources_;
  size_t operands_seen_ = 0;
  size_t sources_seen_ = 0;
  bool bridges_gaps_ = false;
};

}  // namespace

void match_nodes(const GraphPair& graphs, const PairNumbers& paired, Matching& matching) {
  NodeMatcher(graphs, paired, matching).run();
}

}  // namespace tensoropt
