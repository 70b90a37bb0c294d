#include "backends/command_backend.h"

#include <absl/strings/str_replace.h>

#include <filesystem>

#include "ir/runtime/npz.h"
#include "ir/runtime/npz_writer.h"
#include "support/errors.h"
#include "support/text.h"

namespace tensoropt {
namespace {

constexpr std::string_view kLog = "runner.log";

std::string fill_in(const std::string& command, const std::string& model, const std::string& inputs,
                    const std::string& outputs) {
  std::vector<std::pair<std::string, std::string>> replacements;
  for (const auto& [name, path] :
       {std::pair("{model}", &model), std::pair("{inputs}", &inputs), std::pair("{outputs}", &outputs)}) {
    // The path gets quotes of its own, so the user's are dropped.
    for (const char* mark : {"\"", "'", ""}) replacements.emplace_back(cat(mark, name, mark), shell_quoted(*path));
  }
  return absl::StrReplaceAll(command, replacements);
}

Feed read_outputs(const std::string& path) try {
  if (!std::filesystem::exists(path)) throw RunError("the runner wrote no outputs");
  return parse_npz(Blob::map_file(path).view());
} catch (const InputError& error) {
  throw RunError(cat("unreadable outputs: ", error.what()));
}

}  // namespace

class CommandBackend::Loaded : public LoadedModel {
 public:
  Loaded(CommandBackend& backend, const Model& model, std::string path)
      : backend_(backend), path_(std::move(path)), outputs_(output_names(model)) {}

  std::vector<RunValue> run(const Feed& feed) override {
    const std::string stem = cat(backend_.folder_, '/', std::filesystem::path(path_).stem().string());
    write_file(stem + ".inputs.npz", encode_npz(feed));
    remove_file(stem + ".outputs.npz");
    const std::string failure = backend_.run(path_, stem + ".inputs.npz", stem + ".outputs.npz");
    if (!failure.empty()) throw RunError(failure);
    const Feed arrays = read_outputs(stem + ".outputs.npz");
    std::vector<RunValue> results;
    for (const std::string& name : outputs_) {
      if (!arrays.contains(name)) throw RunError(cat("no output ", quote(name)));
      results.push_back(arrays.at(name));
    }
    return results;
  }

 private:
  CommandBackend& backend_;
  std::string path_;
  std::vector<std::string> outputs_;
};

CommandBackend::CommandBackend(std::string command, bool serves, double seconds, std::string folder)
    : command_(std::move(command)), serves_(serves), seconds_(seconds), folder_(std::move(folder)) {}

std::unique_ptr<LoadedModel> CommandBackend::load(const Model& model, const std::string& path) {
  return std::make_unique<Loaded>(*this, model, path);
}

std::string CommandBackend::finish(Deadline deadline) {
  std::string failure = running_->finish(deadline);
  running_.reset();
  const Blob log = Blob::map_file(scratch_.path_of(kLog));
  const std::string_view said = trim(log.view());
  if (!failure.starts_with("exit status") || said.empty()) return failure;
  return cat(failure, ": ", said.substr(said.rfind('\n') + 1));
}

std::string CommandBackend::run(const std::string& model, const std::string& inputs, const std::string& outputs) {
  const Deadline deadline =
      Deadline::clock::now() + std::chrono::duration_cast<Deadline::duration>(std::chrono::duration<double>(seconds_));
  if (!running_)
    running_.emplace(serves_ ? command_ : fill_in(command_, model, inputs, outputs), scratch_.path_of(kLog), serves_);
  if (!serves_) return finish(deadline);
  if (running_->send(cat(model, '\t', inputs, '\t', outputs, '\n'))) {
    // Any other line is the backend's chatter.
    while (const auto line = running_->read_line(deadline)) {
      if (trim(*line) == "ok") return "";
      if (line->starts_with("error:")) return trim(*line) == "error:" ? "error" : std::string(trim(line->substr(6)));
    }
  }
  const std::string failure = finish(deadline);
  return failure.empty() ? "the runner ended without an answer" : failure;
}

}  // namespace tensoropt
