#include "cmd/diagnose/findings.h"

#include <algorithm>
#include <filesystem>

#include "backends/diagnose/evidence.h"
#include "cmd/output/json.h"
#include "ir/onnx/write.h"
#include "ir/runtime/npz_writer.h"
#include "support/text.h"

namespace tensoropt {
namespace {

using diagnosis::Fault;

std::string shortened(const std::string& message) {
  constexpr size_t kLongest = 300;
  return printable(message.size() > kLongest ? message.substr(0, kLongest) + "..." : message);
}

std::string indented(std::string_view lines, std::string_view margin) {
  std::string text;
  for (const std::string& line : split(trim(lines), '\n')) text += cat(margin, escape_for_log(printable(line)), '\n');
  return text;
}

std::string arrays_of(const Model& model, const std::vector<RunValue>& outputs) {
  Feed named;
  for (size_t i = 0; i < outputs.size(); ++i) named[model.graph.output(i).name] = outputs[i];
  return encode_npz(named);
}

Json or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

}  // namespace

std::string diagnosis_text(const DiagnosisReport& report) {
  const diagnosis::Diagnosis& found = report.diagnosis;
  std::string text;
  for (size_t i = 0; i < found.faults.size(); ++i) {
    const Fault& fault = found.faults[i];
    text += indented(cat("Fault ", i + 1, ": ",
                         fault.op.empty() ? "the model's file" : cat(printable(fault.op), " node ", quote(fault.node)),
                         ": ", fault.symptom.effect),
                     "");
    text += indented("seen:   " + shortened(fault.symptom.message), "  ");
    text += indented(fault.cure.empty() ? "no cure: " + printable(fault.remedy) : "cure:   " + fault.cure, "  ");
    if (i < report.repro_folders.size()) text += indented("repro:  " + printable(report.repro_folders[i]), "  ");
    if (!fault.learned.empty()) text += "  learned:\n" + indented(fault.learned, "    ");
    text += '\n';
  }
  const auto cured = std::ranges::count_if(found.faults, [](const Fault& fault) { return !fault.cure.empty(); });
  text += cat(found.is_right ? "The model runs right on "
                             : (found.is_cut_short ? "The search reached --max-runs before the model ran right on "
                                                   : "The model does not run right on "),
              printable(report.backend), ": ", found.faults.size(), found.faults.size() == 1 ? " fault, " : " faults, ",
              cured, " cured, in ", report.runs, report.runs == 1 ? " run.\n" : " runs.\n");
  for (const auto& [caveat, used] : found.result.statistics.approximations)
    text += cat("Approximated, in ", used.nodes, ' ', printable(caveat.first), ": ", caveat.second, '\n');
  for (const std::string& path : {report.output, report.profile})
    text += path.empty() ? "" : cat("Wrote ", printable(path), '\n');
  return text;
}

std::string diagnosis_json(const DiagnosisReport& report) {
  const diagnosis::Diagnosis& found = report.diagnosis;
  Json json{{"format", 1},
            {"right", found.is_right},
            {"runs", report.runs},
            {"cut_short", found.is_cut_short},
            {"backend", report.backend},
            {"output", or_null(report.output)},
            {"profile", or_null(report.profile)},
            {"faults", Json::array()}};
  for (size_t i = 0; i < found.faults.size(); ++i) {
    const Fault& fault = found.faults[i];
    json["faults"].push_back({{"op", fault.op},
                              {"node", fault.node},
                              {"effect", fault.symptom.effect},
                              {"message", fault.symptom.message},
                              {"repro", or_null(i < report.repro_folders.size() ? report.repro_folders[i] : "")},
                              {"cure", or_null(fault.cure)},
                              {"remedy", or_null(fault.remedy)},
                              {"learned", fault.learned}});
  }
  return render_json(json);
}

std::string write_repro(const Fault& fault, const std::string& backend, const std::string& parent) {
  std::string name = fault.op.empty() ? "file" : fault.op.substr(0, 64);
  std::ranges::replace_if(name, [](unsigned char letter) { return std::isalnum(letter) == 0; }, '_');
  std::string folder;
  // Those of an earlier diagnosis stay.
  for (int number = 1; folder.empty() || std::filesystem::exists(folder); ++number)
    folder = std::filesystem::path(parent) / cat(name, '-', number);
  make_folder(folder);
  Model& model = *fault.repro.model;
  write_model(model, folder + "/model.onnx");
  write_file(folder + "/inputs.npz", encode_npz(fault.repro.inputs));
  write_file(folder + "/expected.npz", arrays_of(model, fault.repro.expected));
  if (!fault.symptom.actual.empty()) write_file(folder + "/actual.npz", arrays_of(model, fault.symptom.actual));
  constexpr size_t kMostListed = 12;
  std::string nodes;
  const std::vector<Node*> all = fault.repro.nodes();
  for (size_t i = 0; i < std::min(all.size(), kMostListed); ++i)
    nodes += printable(diagnosis::signature_of(*all[i])) + '\n';
  if (all.size() > kMostListed) nodes += cat("and ", all.size() - kMostListed, " more\n");
  // What comes from the model or the backend stands in indented blocks, where Markdown takes it for text.
  write_file(folder + "/README.md",
             cat("The attached `model.onnx` (opset ", opset_of(model.opsets), ") does not run right on:\n\n",
                 indented(backend, "    "), "\nIts nodes:\n\n", indented(nodes, "    "),
                 "\nOn `inputs.npz`, ONNX Runtime ", runtime_version(), " gives `expected.npz`. The backend gives",
                 fault.symptom.actual.empty() ? "" : " `actual.npz`", ":\n\n", indented(fault.symptom.message, "    "),
                 fault.learned.empty() ? "" : "\nWhen it shows:\n\n" + indented(fault.learned, "    ")));
  return folder;
}

}  // namespace tensoropt
