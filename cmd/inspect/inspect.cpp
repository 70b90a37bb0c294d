#include "cmd/commands.h"
#include "cmd/inspect/inspection.h"
#include "cmd/options/model_flags.h"
#include "cmd/output/console.h"
#include "ir/onnx/read.h"
#include "support/errors.h"
#include "support/text.h"

namespace tensoropt {

int run_inspect(CommandLine& command_line) {
  constexpr int64_t kUsualTop = 5;
  std::string path;
  std::string format = "table";
  std::optional<int64_t> top;
  ModelFlags flags;
  command_line.positional("MODEL", path, "The model to look at");
  command_line.choice("--format", format, {"table", "json", "markdown"}, "How the figures are printed").per_command();
  command_line.option("--top", "N", top, "How many of the largest weights and costliest nodes to list (default: 5)");
  command_line.allow_config_file();
  flags.add_interface_flags(command_line);
  command_line.footer("Example:\n  tensoropt inspect model.onnx --dim batch=1,seq=128");
  if (!command_line.parse()) return kExitDone;

  const auto model = read_model(path);
  Inspection inspection;
  try {
    inspection = inspect_model(*model, flags.options(), static_cast<size_t>(top.value_or(kUsualTop)));
  } catch (const InputError& error) {
    throw InputError(cat(printable(path), ": ", error.what()));
  }
  inspection.path = path;
  log_warnings(model->warnings);
  if (format == "json") {
    print_result(inspection_json(inspection));
  } else {
    const std::vector<Section> sections = inspection_sections(inspection, verbosity() == Verbosity::kVerbose);
    print_result(format == "markdown" ? sections_markdown(sections) : sections_text(sections));
  }
  return kExitDone;
}

}  // namespace tensoropt
