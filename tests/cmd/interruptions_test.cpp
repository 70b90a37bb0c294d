#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <csignal>
#include <filesystem>
#include <set>

#include "support/text.h"
#include "tests/helpers/files.h"

using namespace tensoropt;
using namespace tensoropt::test;

namespace {

// PTRACE_GET_SYSCALL_INFO and the start of its answer, which the headers of glibc 2.28 lack.
struct SystemCall {
  static constexpr long kRequest = 0x420e;
  static constexpr uint8_t kEntry = 1;
  uint8_t stage;
  uint32_t architecture;
  uint64_t instruction, stack, number;
};

bool changes_a_file(uint64_t call) {
  static const std::set<uint64_t> kCalls{
#ifdef SYS_rename
      SYS_rename,   SYS_link,   SYS_unlink,
#endif
      SYS_renameat, SYS_linkat, SYS_unlinkat, SYS_write, SYS_copy_file_range};
  return kCalls.contains(call);
}

// Sends the signal as the program is about to change a file for the `moment`th time. False if it ends before that.
bool interrupt_at(int moment, int signal, const std::string& input, const std::string& output) {
  const std::string program = program_path();
  const pid_t child = fork();
  if (child == 0) {
    std::signal(SIGINT, SIG_DFL);
    if (ptrace(PTRACE_TRACEME, 0, nullptr, nullptr) == 0)
      execl(program.c_str(), "tensoropt", input.c_str(), "-o", output.c_str(), "-q", nullptr);
    _exit(1);
  }
  int status = 0;
  waitpid(child, &status, 0);
  if (!WIFSTOPPED(status)) SKIP("this system does not allow ptrace");
  ptrace(PTRACE_SETOPTIONS, child, nullptr, PTRACE_O_TRACESYSGOOD);
  while (moment > 0) {
    ptrace(PTRACE_SYSCALL, child, nullptr, nullptr);
    waitpid(child, &status, 0);
    if (!WIFSTOPPED(status)) return false;
    SystemCall call{};
    syscall(SYS_ptrace, SystemCall::kRequest, child, sizeof call, &call);
    if (call.stage == SystemCall::kEntry && changes_a_file(call.number)) --moment;
  }
  kill(child, signal);
  ptrace(PTRACE_DETACH, child, nullptr, nullptr);
  waitpid(child, &status, 0);
  return true;
}

bool has_folder(const TempFolder& folder) {
  return std::ranges::any_of(std::filesystem::directory_iterator(folder.path()),
                             [](const auto& entry) { return entry.is_directory(); });
}

void check_nothing_lost(const std::string& script, std::string_view cause) {
  const TempFolder folder;
  write_external_model(folder, "in.onnx", "in.onnx.data");
  write_external_model(folder, "out.onnx", "out.onnx.data", "Sub", 3);
  const Ran ran = run_script(folder, script);
  INFO(script << ": " << ran.err);
  CHECK(ran.status == 2);
  CHECK(contains(ran.err, cause));
  CHECK(op_and_weight(folder.path("in.onnx")) == "Add 2");
  CHECK(op_and_weight(folder.path("out.onnx")) == "Sub 3");
  CHECK(names_in(folder.path()) == "in.onnx in.onnx.data out.onnx out.onnx.data");
}

}  // namespace

TEST_CASE("Stopped at any moment, it leaves the old output, none, or the new one") {
  const int signal = GENERATE(SIGKILL, SIGINT);
  std::set<std::string> seen;
  for (int moment = 1, goes_on = 1; goes_on != 0; ++moment) {
    const TempFolder folder;
    const std::string input = write_external_model(folder, "in.onnx", "in.onnx.data");
    const std::string output = write_external_model(folder, "out.onnx", "out.onnx.data", "Sub", 3);
    goes_on = interrupt_at(moment, signal, input, output) ? 1 : 0;
    INFO("signal " << signal << " at moment " << moment);
    CHECK(op_and_weight(input) == "Add 2");
    if (signal == SIGINT) CHECK_FALSE(has_folder(folder));
    seen.insert(std::filesystem::exists(output) ? op_and_weight(output) : "none");
  }
  CHECK(join(seen, ", ") == "Add 2, Sub 3, none");
}

TEST_CASE("Stopped at any moment while it writes over its input, it leaves a whole model") {
  const int signal = GENERATE(SIGKILL, SIGINT);
  int moment = 0;
  for (bool goes_on = true; goes_on;) {
    const TempFolder folder;
    const std::string model = write_external_model(folder, "m.onnx", "m.onnx.data");
    goes_on = interrupt_at(++moment, signal, model, model);
    INFO("signal " << signal << " at moment " << moment);
    CHECK(op_and_weight(model) == "Add 2");
  }
  CHECK(moment > 7);
}

TEST_CASE("A write that fails loses nothing") {
  check_nothing_lost("ulimit -f 4; tensoropt in.onnx -o out.onnx", "cannot write 'out.onnx.data'");
  check_nothing_lost("ulimit -f 4; tensoropt in.onnx -o in.onnx", "cannot write 'in.onnx.data'");
  check_nothing_lost("tensoropt in.onnx -o - >/dev/full", "No space left");
  check_nothing_lost("tensoropt in.onnx -o missing/out.onnx", "'missing': No such file");
  check_nothing_lost("tensoropt in.onnx -o out.onnx --summary missing/s.json", "'missing': No such file");
  check_nothing_lost("exec 3> >(:); wait $!; tensoropt in.onnx -o - >&3", "Broken pipe");
  // Root may write anywhere, unless it gives that up.
  const std::string_view as_user = geteuid() == 0 ? "setpriv --bounding-set=-dac_override --inh-caps=-all" : "";
  check_nothing_lost(cat("trap 'chmod u+w .' EXIT; chmod a-w .; ", as_user, " \"$0\" in.onnx -o out.onnx"),
                     "Permission denied");
}

TEST_CASE("A crash is reported as a bug") {
  const std::string signal = GENERATE("SEGV", "FPE", "ABRT");
  const TempFolder folder;
  const Ran ran = run_script(
      folder, cat("mkfifo m.onnx; \"$0\" m.onnx -o out.onnx & exec 3>m.onnx; kill -", signal, " $!; wait $!"));
  CHECK(ran.status == 3);
  CHECK(contains(ran.err, "internal error: crashed"));
  CHECK(contains(ran.err, "m.onnx -o out.onnx"));
}
