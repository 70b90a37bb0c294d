#include <algorithm>
#include <set>

#include "cmd/optimize/summary.h"
#include "cmd/output/escape.h"
#include "cmd/output/finding_text.h"
#include "cmd/output/partitions.h"
#include "cmd/output/table.h"
#include "cmd/output/verification.h"
#include "support/text.h"

namespace tensoropt {
namespace {

Cell change(int64_t before, int64_t after) {
  if (before == after) return {};
  return {cat(after > before ? "+" : "", after - before), after > before ? Tone::kWarning : Tone::kGood};
}

int64_t count_of(const Summary::Side& side, const std::string& op) {
  return side.nodes.contains(op) ? side.nodes.at(op) : 0;
}

Table node_table(const Summary& summary) {
  Table table{{{"operator"}, {"before", true}, {"after", true}, {"change", true}}};
  std::set<std::string> ops;
  for (const auto* side : {&summary.before, &summary.after}) {
    for (const auto& [op, count] : side->nodes) ops.insert(op);
  }
  int64_t unchanged = 0;
  for (const std::string& op : ops) {
    const int64_t before = count_of(summary.before, op);
    const int64_t after = count_of(summary.after, op);
    if (before == after) unchanged += before;
    if (before != after) table.rows.push_back({op, cat(before), cat(after), change(before, after)});
  }
  if (unchanged > 0 && !table.rows.empty())
    table.rows.push_back({{"others", Tone::kFaint}, cat(unchanged), cat(unchanged)});
  const int64_t before = summary.before.node_count();
  const int64_t after = summary.after.node_count();
  table.rows.push_back({{"nodes", Tone::kStrong}, cat(before), cat(after), change(before, after)});
  table.rows.push_back(
      {{"size", Tone::kStrong}, format_bytes(summary.before.bytes), format_bytes(summary.after.bytes)});
  if (summary.before.partitions.count != 1 || summary.after.partitions.count != 1) {
    table.rows.push_back(
        {{"partitions", Tone::kStrong}, cat(summary.before.partitions.count), cat(summary.after.partitions.count)});
  }
  if (summary.result.opset_after != summary.result.opset_before) {
    table.rows.push_back({{"opset", Tone::kStrong},
                          cat(summary.result.opset_before),
                          {cat(summary.result.opset_after), Tone::kWarning}});
  }
  return table;
}

Table kept_float_table(const Result& result) {
  constexpr size_t kExamples = 3;
  std::map<std::string, std::vector<std::string>> by_reason;
  for (const Result::Explanation& each : result.kept_float)
    by_reason[each.reason].push_back(each.node.empty() ? each.op : each.node);
  Table table{{{"kept in float"}, {"nodes", true}, {"such as"}}};
  for (const auto& [reason, nodes] : by_reason)
    table.rows.push_back(
        {reason, cat(nodes.size()), join(std::span(nodes).first(std::min(nodes.size(), kExamples)), ", ")});
  return table;
}

}  // namespace

int64_t Summary::Side::node_count() const {
  int64_t total = 0;
  for (const auto& [op, count] : nodes) total += count;
  return total;
}

std::string summary_text(const Summary& summary) {
  std::string text = render_text(node_table(summary));
  Table passes{{{"pass"}, {"rewrites", true}}};
  for (const auto& [pass, count] : summary.result.statistics.by_pass) passes.rows.push_back({pass, cat(count)});
  if (!passes.rows.empty()) text += '\n' + render_text(passes);
  Table approximations{{{"approximated"}, {"nodes", true}, {"error at most", true}, {"how"}}};
  for (const auto& [caveat, used] : summary.result.statistics.approximations)
    approximations.rows.push_back({{caveat.first, Tone::kWarning},
                                   cat(used.nodes),
                                   used.bound > 0 ? format_number(used.bound, 2) : "",
                                   caveat.second});
  if (!approximations.rows.empty()) text += '\n' + render_text(approximations);
  if (!summary.result.kept_float.empty()) text += '\n' + render_text(kept_float_table(summary.result));
  Table retyped{{{"retyped"}, {"name"}, {"was"}, {"is"}}};
  for (const Result::Retyped& each : summary.result.retyped)
    retyped.rows.push_back({each.is_output ? "output" : "input", each.name, to_string(each.from), to_string(each.to)});
  if (!retyped.rows.empty()) text += '\n' + render_text(retyped);
  if (summary.verification) text += '\n' + verification_text(*summary.verification);
  text += '\n';
  if (!summary.result.lifted.empty())
    text += cat("Now of shape [1]: ", printable(join(summary.result.lifted, ", ")), '\n');
  if (!summary.result.unjudged.empty()) text += escape_for_log(unjudged_text(summary.result.unjudged)) + '\n';
  if (summary.after.partitions.count > 1)
    text += escape_for_log("The target would run " + partitions_text(summary.after.partitions)) + '\n';
  for (const std::string& hint : summary.result.hints) text += hint + '\n';
  if (!summary.is_written) return text + "Nothing was written.\n";
  return text + cat("Wrote ", summary.after.path == "-" ? "standard output" : printable(summary.after.path),
                    summary.data_file.empty() ? "" : " and " + printable(summary.data_file), " for target ",
                    printable(summary.target), " in ", format_number(summary.seconds, 2), " s.\n");
}

std::string details_text(const Result& result) {
  std::string text;
  if (!result.statistics.chains.empty()) {
    Table table{{{"legalized"}, {"node"}, {"through"}}};
    for (const Chain& chain : result.statistics.chains) table.rows.push_back({chain.op, chain.node, chain.story});
    text += render_text(table) + '\n';
  }
  if (!result.explanations.empty()) {
    Table table{{{"stayed"}, {"node"}, {"why"}}};
    for (const Result::Explanation& each : result.explanations) table.rows.push_back({each.op, each.node, each.reason});
    text += render_text(table) + '\n';
  }
  if (!result.statistics.seconds_by_pass.empty()) {
    Table table{{{"pass"}, {"ms", true}}};
    for (const auto& [pass, seconds] : result.statistics.seconds_by_pass)
      table.rows.push_back({pass, format_number(1000 * seconds, 4)});
    text += render_text(table) + '\n';
  }
  return text;
}

}  // namespace tensoropt
