#include "cmd/options/file_guard.h"

#include "ir/onnx/read.h"
#include "passes/target/profile.h"
#include "support/errors.h"
#include "support/staging.h"
#include "support/text.h"

namespace tensoropt {
namespace {

namespace fs = std::filesystem;

bool would_replace_a_file(const std::string& path) {
  std::error_code ignored;
  return !is_stream(path) && fs::is_regular_file(path, ignored);
}

void spare(const std::vector<std::string>& inputs, std::string_view what, const std::string& path,
           std::string_view part = "its input ") {
  std::error_code ignored;
  for (const std::string& input : inputs) {
    if (fs::equivalent(path, input, ignored))
      throw InputError(cat(what, " would overwrite ", part, quote(input), "; give it another name"));
  }
}

}  // namespace

fs::path real_path(const std::string& path) {
  std::error_code ignored;
  return fs::weakly_canonical(fs::absolute(path, ignored), ignored);
}

std::vector<std::string> data_files_in(const fs::path& folder, const std::string& model) try {
  // Data lies in or below the model's folder, or beside the model that a link leads to.
  const auto lies_in = [&](const fs::path& home) { return folder.string().starts_with(home.string()); };
  if (is_stream(model) || model.empty()) return {};
  if (!lies_in(real_path(fs::absolute(model).parent_path())) && !lies_in(real_path(model).parent_path())) return {};
  return read_model(model)->data_files;
} catch (const InputError&) {
  return {};  // whoever reads it next says why
}

void spare_settings(const CommandLine& command_line, std::string_view what, const std::string& path) {
  if (!would_replace_a_file(path)) return;
  for (const char* option : {"config", "target", "inputs"}) spare(command_line.files_of(option), what, path);
  for (const std::string& target : command_line.files_of("target")) {
    // A pipe can be read only once.
    if (!is_stream(target)) spare(load_profile(target).files, what, path);
  }
}

void spare_inputs(const CommandLine& command_line, std::string_view what, const std::string& path) {
  if (!would_replace_a_file(path)) return;
  spare_settings(command_line, what, path);
  const std::vector<std::string> models = command_line.files_of("MODEL");
  spare(models, what, path);
  for (const std::string& model : models)
    spare(data_files_in(real_path(path).parent_path(), model), what, path, "the weights in ");
}

}  // namespace tensoropt
