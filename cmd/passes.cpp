#include "cmd/commands.h"
#include "cmd/output/console.h"
#include "cmd/output/json.h"
#include "cmd/output/table.h"
#include "passes/registry.h"

namespace tensoropt {

int run_passes(CommandLine& command_line) {
  std::string format = "table";
  command_line.choice("--format", format, {"table", "json"}, "How the list is printed");
  if (!command_line.parse()) return kExitDone;

  Table table{{{"pass"}, {"what it does"}}};
  Json passes = Json::array();
  for (const Pass* pass : all_passes()) {
    table.rows.push_back({std::string(pass->name), std::string(pass->summary)});
    passes.push_back({{"name", pass->name}, {"summary", pass->summary}, {"rules", rule_names(*pass)}});
  }
  print_result(format == "json" ? render_json({{"format", 1}, {"passes", passes}}) : render_text(table));
  return kExitDone;
}

}  // namespace tensoropt
