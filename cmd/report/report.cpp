#include "cmd/report/report.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include "cmd/commands.h"
#include "cmd/options/file_guard.h"
#include "cmd/options/model_flags.h"
#include "cmd/options/model_source.h"
#include "cmd/options/static_flags.h"
#include "cmd/output/console.h"
#include "cmd/output/finding_groups.h"
#include "cmd/report/lowerings.h"
#include "support/errors.h"
#include "support/text.h"

namespace tensoropt {
namespace {

constexpr const char* kReportExamples = R"(Examples:
  tensoropt report --target webnn
  tensoropt report --op Gather --target webnn --target coreml
  tensoropt report model.onnx -o report.html
  tensoropt report --lowerings --op Gelu
  tensoropt report model.onnx --target opencv4 --dim batch=1)";

std::string format_for_path(const std::string& path) {
  const std::string extension = lowercase(std::filesystem::path(path).extension().string());
  if (extension == ".md") return "markdown";
  if (extension == ".htm") return "html";
  return extension == ".json" || extension == ".csv" || extension == ".html" ? extension.substr(1) : "table";
}

std::string render(const Report& report, const std::string& format, bool may_colour) {
  if (format == "json") return report_json(report);
  if (format == "markdown") return report_markdown(report);
  if (format == "csv") return report_csv(report);
  return format == "html" ? report_html(report) : report_text(report, may_colour);
}

int deliver(const std::string& text, const std::string& output) {
  if (output == "-") {
    print_result(text);
  } else {
    write_file(output, text);
  }
  return kExitDone;
}

// ONNX's operators and those that the profiles add; with a model, those that it has.
std::set<std::string> operators_in_view(const Report& report, const std::vector<Profile>& profiles) {
  std::set<std::string> names;
  for (const TargetReport& target : report.targets) {
    if (!target.census) continue;
    for (const auto& [name, counts] : target.census->by_operator()) names.insert(name);
  }
  if (!report.model.empty()) return names;
  std::ranges::move(standard_operators(), std::inserter(names, names.end()));
  if (report.is_overview) return names;
  for (const Profile& profile : profiles) {
    for (const auto& [name, entry] : profile.operators) names.insert(name);
  }
  return names;
}

std::set<std::string> chosen_among(std::set<std::string> names, const std::vector<std::string>& wanted) {
  if (wanted.empty()) return names;
  // That a model lacks one of ONNX's operators is no mistake of the user's.
  std::ranges::move(standard_operators(), std::inserter(names, names.end()));
  std::set<std::string> chosen;
  for (const std::string& written : wanted) {
    const auto found =
        std::ranges::find(names, lowercase(written), [](const std::string& name) { return lowercase(name); });
    if (found == names.end())
      throw InputError(cat("there is no operator ", quote(written), suggestion(written, {names.begin(), names.end()})));
    chosen.insert(*found);
  }
  return chosen;
}

void add_censuses(Report& report, const std::vector<Profile>& profiles, Options options) {
  ModelSource source(report.model);
  for (size_t i = 0; i < profiles.size(); ++i) {
    const auto model = source.read();
    options.target = profiles[i];
    try {
      Census& census = report.targets[i].census.emplace(take_census(*model, options));
      if (std::ranges::any_of(census.refused, is_dynamic_input))
        census.static_flags = flags_for_static_inputs(source, options);
    } catch (const InputError& error) {
      throw InputError(cat(printable(report.model), ": ", error.what()));
    }
    if (i == 0) log_warnings(model->warnings);
  }
}

}  // namespace

int run_report(CommandLine& command_line) {
  Report report;
  std::vector<std::string> targets;
  std::vector<std::string> wanted_operators;
  std::string format;
  std::string output = "-";
  bool lists_lowerings = false;
  ModelFlags flags;
  command_line.positional("MODEL", report.model, "Count this model's nodes, and try optimizing it", false);
  command_line.option("--op", "A,B", wanted_operators, "Show only these operators", true).offers(standard_operators);
  command_line
      .choice("--format", format, {"table", "json", "markdown", "csv", "html"},
              "How the report is written (default: by the file's extension, or table)")
      .per_command();
  command_line.option("-o,--output", "FILE", output, "Where to write the report (default: standard output)")
      .file()
      .per_command();
  command_line
      .flag("--lowerings", lists_lowerings, "Show instead how each operator can be spelled where a target lacks it")
      .per_command();
  command_line.allow_config_file();
  command_line.group("Target");
  command_line
      .option("--target", "NAME|FILE", targets,
              "May be repeated (default: all built-in targets; with a model, and not in HTML, onnx)")
      .file()
      .offers(builtin_profile_names);
  flags.add_form_flags(command_line);
  flags.add_interface_flags(command_line);
  command_line.footer(kReportExamples);
  if (!command_line.parse()) return kExitDone;

  const Options options = flags.options();
  // A configuration file may hold these for other commands.
  const auto needs_model = [](const Option* option) {
    if (option->flag != nullptr && !*option->flag) return false;
    return option->group == "Model" || option->name == "broadcast" || option->name == "lift-io";
  };
  if (report.model.empty() && std::ranges::any_of(command_line.typed_options(), needs_model))
    throw InputError("--broadcast, --lift-io and the options that edit a model need a MODEL");
  report.lists_every_node = verbosity() == Verbosity::kVerbose;
  spare_inputs(command_line, "the report", output);
  if (format.empty()) format = format_for_path(output);
  if (lists_lowerings) {
    if (!report.model.empty())
      throw InputError("--lowerings takes no MODEL; optimize it with --explain to see which are used");
    return deliver(lowerings_report(wanted_operators, format), output);
  }
  if (targets.empty()) {
    report.is_overview = report.model.empty() && wanted_operators.empty();
    targets = report.model.empty() || format == "html" ? builtin_profile_names() : std::vector<std::string>{"onnx"};
    std::ranges::sort(targets);
    std::ranges::stable_partition(targets, [](const std::string& name) { return name == "onnx"; });
  }
  std::vector<Profile> profiles;
  for (const std::string& target : targets) {
    const Profile& profile = profiles.emplace_back(load_profile(target));
    report.targets.push_back({profile.name, profile.description});
  }

  if (!report.model.empty()) add_censuses(report, profiles, options);
  const std::set<std::string> operators = chosen_among(operators_in_view(report, profiles), wanted_operators);
  for (size_t i = 0; i < profiles.size(); ++i) {
    const Legality legality(profiles[i]);
    TargetReport& target = report.targets[i];
    for (const std::string& op : operators) target.operators.push_back(scalar_support(op, legality));
    if (target.census && !wanted_operators.empty()) {
      std::erase_if(target.census->records, [&](const NodeRecord& record) { return !operators.contains(record.op); });
    }
  }
  return deliver(render(report, format, output == "-"), output);
}

}  // namespace tensoropt
