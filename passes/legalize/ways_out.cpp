#include "passes/legalize/ways_out.h"

#include <algorithm>
#include <set>

#include "support/text.h"

namespace tensoropt {
namespace {

std::string failures_text(const Search::Found& found) {
  std::vector<std::string> parts;
  for (const Search::Failure& failure : found.failures) parts.push_back(cat(failure.spelling, ": ", failure.reason));
  return parts.empty() ? "the target refuses it, and no other spelling is known" : join(parts, "; ");
}

// "--dim batch=SIZE,seq=SIZE" for the input dims that the node's operands depend on.
std::string dim_flag(const Node& node) {
  std::set<std::string> names;
  const auto add = [&](Dim symbol) {
    if (is_nameable(symbol)) names.insert(cat(symbol, "=SIZE"));
  };
  for (const Value* input : node.inputs()) {
    if (input == nullptr) continue;
    for (const auto& dims : {input->type.shape, input->type.elements}) {
      for (const Dim dim : dims.value_or(Shape())) for_each_symbol(resolve(dim), add);
    }
  }
  return names.empty() ? "" : "--dim " + join(names, ",");
}

std::string cut_before(const Node& node) {
  std::vector<std::string> names;
  for (const Value* input : node.inputs()) {
    if (input != nullptr && input->producer() != nullptr && input->constant() == nullptr &&
        std::ranges::count(names, input->name) == 0)
      names.push_back(input->name);
  }
  if (names.empty() || node.graph().parent() != nullptr || node.graph().function != nullptr)
    return "run this step outside the backend";
  return cat("cut the model before it with --outputs ", join(names, ","), " and run the rest outside the backend");
}

// "" unless a proof was all that it lacked.
std::string way_to_a_type(const Search::Found& found) {
  const auto lacks_proof = std::ranges::find_if(found.failures, [](const Search::Failure& failure) {
    return failure.spelling.starts_with("retype-as-") &&
           (failure.reason.find(" does not hold") != std::string::npos || failure.reason.ends_with("than double"));
  });
  if (lacks_proof == found.failures.end()) return "";
  if (lacks_proof->reason.ends_with("than double")) return lacks_proof->reason + ": accept that with --approximate";
  return cat(lacks_proof->reason, ": bound the inputs' values or dims with --assume, as in '0<=ids<30000'",
             found.needs_approximating ? ", or take it to fit with --approximate" : "");
}

std::string way_out(const Node& node, const Search::Found& found) {
  if (found.needs_approximating) return "--approximate would cure it";
  const auto rounds = [](const Search::Failure& failure) { return failure.reason.ends_with(kNeedsFastMath); };
  if (std::ranges::any_of(found.failures, rounds))
    return cat("it can be lowered, but ", kNeedsFastMath, ": give --fast-math, or ", cut_before(node));
  const auto wants_constant = std::ranges::find_if(
      found.failures, [](const Search::Failure& failure) { return failure.reason.ends_with("must be a constant"); });
  if (wants_constant == found.failures.end())
    return found.failures.empty()
               ? cut_before(node)
               : cat(found.failures[0].spelling, " fails, as ", found.failures[0].reason, "; ", cut_before(node));
  // The innermost reason is the last.
  std::string_view reason = wants_constant->reason;
  for (const std::string_view link : {", and there ", ", and "}) {
    if (const size_t at = reason.rfind(link); at != std::string_view::npos) reason.remove_prefix(at + link.size());
  }
  const std::string flag = dim_flag(node);
  return cat("it can be lowered, but ", reason, ": give ",
             flag.empty() ? "--input-shape, --bind or --freeze-initializers" : flag, ", or ", cut_before(node));
}

}  // namespace

std::vector<Chain> find_ways_out(std::vector<Complaint>& complaints, Rewriter& rewriter) {
  std::vector<Chain> failures;
  const Node* rehearsed = nullptr;
  Search::Found found;
  for (auto& [node, finding] : complaints) {
    const bool has_own_way = finding.kind != "absent" && finding.kind != "refused";
    if (node == nullptr || node->callee != nullptr || finding.kind == "mistyped" || finding.kind == "dynamic" ||
        finding.kind == "unknown-rank")
      continue;
    if (std::exchange(rehearsed, node) != node) {
      found = rewriter.rehearse(const_cast<Node&>(*node));
      if (rewriter.options().explain && !found.plan)
        failures.push_back({qualified_op(*node), finding.node, failures_text(found)});
    }
    if (found.plan) {
      finding.cure = found.plan->story;
    } else if (const std::string way = way_to_a_type(found); !way.empty()) {
      finding.remedy = way;
    } else if (!has_own_way || found.needs_approximating) {
      finding.remedy = way_out(*node, found);
    }
  }
  if (rehearsed != nullptr) rewriter.collect_garbage();
  return failures;
}

}  // namespace tensoropt
