#include "cmd/optimize/batch.h"

#include <filesystem>
#include <map>
#include <memory>

#include "cmd/commands.h"
#include "cmd/options/file_guard.h"
#include "cmd/output/bug_report.h"
#include "cmd/output/console.h"
#include "ir/runtime/session.h"
#include "support/child_process.h"
#include "support/errors.h"
#include "support/progress.h"
#include "support/staging.h"
#include "support/text.h"

namespace tensoropt {
namespace {

namespace fs = std::filesystem;

// The log's levels come first.
enum NoteKind : uint8_t { kDetails = static_cast<int>(LogLevel::kError) + 1, kWritten, kNotWritten };

std::string file_name(const std::string& path) { return fs::path(path).filename(); }

std::vector<BatchEntry> plan(const std::vector<std::string>& inputs, const std::string& folder) {
  std::vector<BatchEntry> entries;
  std::map<std::string, std::string> input_by_output;
  for (const std::string& input : inputs) {
    if (is_stream(input)) throw InputError(cat(quote(input), " is a pipe, so it has no name for --out-dir; use -o"));
    const std::string output = output_in(folder, input);
    const auto [earlier, is_new] = input_by_output.emplace(output, input);
    if (!is_new && !file_name(input).empty()) {
      throw InputError(cat(quote(earlier->second), " and ", quote(input), " would both be written to ", quote(output),
                           "; rename one, or give them different folders"));
    }
    entries.push_back({input, output});
  }
  return entries;
}

// Each job spares its own input, but knows nothing of the others.
void spare_other_inputs(const std::vector<BatchEntry>& entries, const std::string& folder) {
  std::error_code ignored;
  const fs::path real_folder = real_path(folder);
  std::map<fs::path, const BatchEntry*> models;
  std::map<fs::path, const BatchEntry*> weights;
  for (const BatchEntry& entry : entries) {
    models[real_folder / file_name(entry.input)] = &entry;
    const fs::path data = real_folder / (file_name(entry.input) + ".data");
    if (fs::exists(data, ignored)) weights[data] = &entry;
  }
  for (const BatchEntry& reader : entries) {
    const auto spare = [&](const auto& writers, const fs::path& file, std::string_view part) {
      if (!writers.contains(file) || writers.at(file) == &reader) return;
      throw InputError(cat(quote(file.string()), " holds the ", part, " of ", quote(reader.input), ", and ",
                           quote(writers.at(file)->output), " would replace it; choose another folder"));
    };
    spare(models, real_path(reader.input), "graph");
    if (weights.empty()) continue;
    for (const std::string& file : data_files_in(real_folder, reader.input)) spare(weights, file, "weights");
  }
}

void work_on(Job job, const BatchEntry& entry, const ChildProcess::Send& send) {
  job.input = entry.input;
  job.output = entry.output;
  if (!job.dump_folder.empty()) job.dump_folder = fs::path(job.dump_folder) / file_name(entry.input);
  divert_log([&](LogLevel level, std::string_view message) { send(static_cast<int>(level), message); });
  const Summary summary = run_job(job);
  send(kDetails, details_text(summary.result));
  send(summary.succeeded ? kWritten : kNotWritten, summary_json(summary));
}

void log_about(BatchEntry& entry, LogLevel level, std::string_view message) {
  const std::string prefix = printable(entry.input) + ": ";
  if (message.starts_with(prefix)) message.remove_prefix(prefix.size());
  if (level == LogLevel::kError && entry.error.empty()) entry.error = message;
  log_at(level, cat(prefix, message));
}

// False once the entry is complete.
bool take_note(ChildProcess& child, BatchEntry& entry) {
  try {
    const auto note = child.receive();
    if (!note) throw InternalError(cat("crashed (", child.cause_of_death(), ')'));
    if (note->kind < kDetails) log_about(entry, static_cast<LogLevel>(note->kind), note->text);
    if (note->kind == kDetails) entry.details_text = note->text;
    if (note->kind <= kDetails) return true;
    entry.summary_json = note->text;
    entry.status = note->kind == kWritten ? kExitDone : kExitFailed;
  } catch (const InputError& error) {
    entry.status = kExitBadInput;
    log_about(entry, LogLevel::kError, error.what());
  } catch (const InternalError& error) {
    entry.status = kExitBug;
    log_about(entry, LogLevel::kError, bug_report(error.what()));
  }
  return false;
}

}  // namespace

std::string output_in(const std::string& folder, const std::string& input) {
  return fs::path(folder) / file_name(input);
}

std::vector<BatchEntry> run_batch(const Job& pattern, const std::vector<std::string>& inputs, const std::string& folder,
                                  size_t at_once) {
  constexpr int kTickMilliseconds = 100;
  std::vector<BatchEntry> entries = plan(inputs, folder);
  spare_other_inputs(entries, folder);
  make_folder(folder);
  warm_up_runtime();
  std::vector<std::pair<BatchEntry*, std::unique_ptr<ChildProcess>>> running;
  for (size_t started = 0; started < entries.size() || !running.empty();) {
    while (started < entries.size() && running.size() < at_once) {
      BatchEntry& entry = entries[started++];
      running.emplace_back(&entry, std::make_unique<ChildProcess>(
                                       [&](const ChildProcess::Send& send) { work_on(pattern, entry, send); }));
    }
    report_progress(printable(running.front().first->input), started - running.size(), entries.size());
    std::vector<ChildProcess*> children;
    for (const auto& [entry, child] : running) children.push_back(child.get());
    const auto ready = ChildProcess::wait_for_any(children, kTickMilliseconds);
    if (ready && !take_note(*children[*ready], *running[*ready].first))
      running.erase(running.begin() + static_cast<ptrdiff_t>(*ready));
  }
  return entries;
}

}  // namespace tensoropt
