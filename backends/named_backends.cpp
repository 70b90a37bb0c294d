#include "backends/named_backends.h"

#include "support/blob.h"
#include "support/command.h"
#include "support/errors.h"
#include "support/program.h"
#include "support/staging.h"
#include "support/text.h"

namespace tensoropt {

namespace fs = std::filesystem;

std::vector<std::string> backend_names() {
  return {"opencv", "openvino", "tract", "mnn", "ncnn", "qnn", "litert", "onnxruntime", "webnn"};
}

std::string runners_folder() {
  std::error_code ignored;
  const fs::path prefix = installation_folder();
  const fs::path installed = prefix / "share/tensoropt/runners";
  return fs::exists(installed, ignored) || !fs::exists(prefix / "runners", ignored) ? installed : prefix / "runners";
}

BackendCommand named_backend(const std::string& name, const std::string& python) {
  const std::string runner =
      name == "webnn" ? "node " + shell_quoted(runners_folder() + "/webnn.mjs")
                      : cat(shell_quoted(python), ' ', shell_quoted(runners_folder() + "/run.py"), ' ', name);
  const StagingFolder scratch("");
  ShellCommand asking(runner + " --version", scratch.path_of("log"), true);
  const Deadline deadline = Deadline::clock::now() + std::chrono::minutes(2);
  const std::string title = asking.read_line(deadline).value_or("");
  if (const std::string failure = asking.finish(deadline); !failure.empty()) {
    const Blob log = Blob::map_file(scratch.path_of("log"));
    const std::string_view said = trim(log.view());
    const std::string_view hint =
        failure != "exit status 127"
            ? ""
            : (name == "webnn" ? "; install Node.js 20 or later" : "; name a Python that has it with --python");
    throw InputError(
        cat("--backend ", name, ": ", printable(said.empty() ? failure : said.substr(said.rfind('\n') + 1)), hint));
  }
  return {runner + " --serve", true, std::string(trim(title)), name == "qnn"};
}

}  // namespace tensoropt
