#include "cmd/commands.h"
#include "cmd/output/console.h"
#include "cmd/output/json.h"
#include "cmd/output/table.h"
#include "passes/target/profile.h"
#include "support/text.h"

namespace tensoropt {

int run_targets(CommandLine& command_line) {
  std::string format = "table";
  command_line.choice("--format", format, {"table", "json"}, "How the list is printed");
  command_line.footer(
      "--target also takes a profile of your own (FILE.toml), or a browser's opSupportLimits() (FILE.json).");
  if (!command_line.parse()) return kExitDone;

  Table table{{{"target"}, {"evidence"}, {"broadcast"}, {"wrap"}, {"what it is"}}};
  Json targets = Json::array();
  for (const std::string& name : builtin_profile_names()) {
    const Profile profile = load_profile(name);
    const std::string evidence(kEvidences[static_cast<size_t>(profile.provenance.evidence)]);
    const std::string broadcast(kBroadcastForms[static_cast<size_t>(profile.broadcast())]);
    const std::string wrap(kWrapStyles[static_cast<size_t>(profile.wrap)]);
    table.rows.push_back({name, evidence, broadcast, wrap, profile.description});
    targets.push_back({{"name", name},
                       {"description", profile.description},
                       {"evidence", evidence},
                       {"source", profile.provenance.source},
                       {"broadcast", broadcast},
                       {"wrap", wrap},
                       {"static_shapes", profile.static_shapes},
                       {"max_rank", profile.limits.max_rank ? Json(*profile.limits.max_rank) : Json()},
                       {"max_opset", profile.max_opset ? Json(*profile.max_opset) : Json()}});
  }
  print_result(format == "json" ? render_json({{"format", 1}, {"targets", targets}}) : render_text(table));
  return kExitDone;
}

}  // namespace tensoropt
