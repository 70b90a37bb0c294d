#include "backends/guarded_verification.h"

#include <chrono>
#include <cstring>

#include "ir/runtime/session.h"
#include "support/child_process.h"
#include "support/progress.h"
#include "support/text.h"

namespace tensoropt {
namespace {

using Verdict = Verification::Verdict;

// A report crosses the pipe one part a note, and its verdict last.
enum NoteKind : uint8_t {
  kReferenceStep,
  kCandidateStep,
  kRun,
  kOutput,
  kNumbers,
  kMismatch,
  kPlace,
  kNote,
  kProblem,
  kVerdict
};

struct OutputNumbers {
  double absolute;
  double relative;
  double cosine;
  uint64_t is_random;
};

void send_report(const Verification& report, const ChildProcess::Send& send) {
  for (const std::string& run : report.runs) send(kRun, run);
  for (const Verification::Output& output : report.outputs) {
    const OutputNumbers numbers{output.worst.absolute, output.worst.relative, output.worst.cosine, output.is_random};
    send(kOutput, output.name);
    send(kNumbers, {reinterpret_cast<const char*>(&numbers), sizeof numbers});
    send(kMismatch, output.worst.mismatch);
    send(kPlace, output.worst.place);
  }
  for (const std::string& note : report.notes) send(kNote, note);
  send(kProblem, report.problem);
  send(kVerdict, std::string(1, static_cast<char>(report.verdict)));
}

void add_to_report(const ChildProcess::Note& note, Verification& report) {
  OutputNumbers numbers{};
  switch (note.kind) {
    case kRun: report.runs.push_back(note.text); break;
    case kOutput: report.outputs.push_back({note.text}); break;
    case kNumbers:
      std::memcpy(&numbers, note.text.data(), sizeof numbers);
      report.outputs.back().worst = {
          .absolute = numbers.absolute, .relative = numbers.relative, .cosine = numbers.cosine};
      report.outputs.back().is_random = numbers.is_random != 0;
      break;
    case kMismatch: report.outputs.back().worst.mismatch = note.text; break;
    case kPlace: report.outputs.back().worst.place = note.text; break;
    case kNote: report.notes.push_back(note.text); break;
    case kProblem: report.problem = note.text; break;
    default: report.verdict = static_cast<Verdict>(note.text[0]);
  }
}

bool wait_for_note(ChildProcess& child, const std::string& activity, double seconds) {
  constexpr int kTickMilliseconds = 100;
  const auto start = std::chrono::steady_clock::now();
  do {
    report_progress(activity);
    if (ChildProcess::wait_for_any({&child}, kTickMilliseconds)) return true;
  } while (seconds == 0 || std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() < seconds);
  return false;
}

}  // namespace

Verification verify_models_guarded(const std::string& reference_path, const std::string& candidate_path,
                                   const VerifyOptions& options) {
  warm_up_runtime();
  ChildProcess child([&](const ChildProcess::Send& send) {
    VerifyOptions watched = options;
    watched.on_step = [&](bool is_reference, const std::string& step) {
      send(is_reference ? kReferenceStep : kCandidateStep, step);
    };
    send_report(verify_models(reference_path, candidate_path, watched), send);
  });
  const std::string_view other_inputs =
      options.input_files.empty() ? "; save real inputs with numpy.savez and give them with --inputs FILE.npz" : "";
  Verification report;
  std::optional<ChildProcess::Note> step;
  // Before the first step it only reads, perhaps from a slow pipe.
  while (wait_for_note(child, step ? step->text : "reading", step ? options.timeout_seconds : 0)) {
    const auto note = child.receive();
    if (!note) {
      const bool only_candidate = step && step->kind == kCandidateStep;
      return {.verdict = only_candidate ? Verdict::kDifferent : Verdict::kNotRun,
              .problem = cat("ONNX Runtime crashed (", child.cause_of_death(), ") while ",
                             step ? step->text : "the models were read", only_candidate ? "" : other_inputs)};
    }
    if (note->kind == kReferenceStep || note->kind == kCandidateStep) {
      step = note;
    } else {
      add_to_report(*note, report);
    }
    if (note->kind == kVerdict) return report;
  }
  return {.problem = cat("ONNX Runtime gave no answer in time while ", step->text,
                         "; allow more with --timeout SECONDS", other_inputs)};
}

}  // namespace tensoropt
