#include "support/progress.h"

#include <algorithm>

#include "support/file.h"

namespace tensoropt {
namespace {

ProgressObserver current_observer = nullptr;

}  // namespace

void observe_progress(ProgressObserver observer) { current_observer = observer; }

void report_progress(std::string_view activity, uint64_t done, uint64_t total) {
  if (current_observer != nullptr) current_observer(activity, done, total);
}

void ProgressWriter::write(std::string_view bytes) {
  write_all(descriptor_, bytes, name_);
  done_ += bytes.size();
}

void ProgressWriter::write(const Blob& blob) {
  constexpr uint64_t kStep = 64 << 20;
  for (uint64_t offset = 0; offset < blob.size(); offset += kStep) {
    const Blob part = blob.slice(offset, std::min(kStep, blob.size() - offset));
    part.write_to(descriptor_, name_);
    done_ += part.size();
    report_progress("writing", done_, total_);
  }
}

void ProgressWriter::pad_to(uint64_t offset) { write(std::string(offset - done_, '\0')); }

}  // namespace tensoropt
