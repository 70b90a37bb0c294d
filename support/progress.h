// How far long work has come, for whoever wants to show it.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "support/blob.h"

namespace tensoropt {

// `total` is 0 if nobody knows it.
using ProgressObserver = void (*)(std::string_view activity, uint64_t done, uint64_t total);
// Null for none.
void observe_progress(ProgressObserver observer);
void report_progress(std::string_view activity, uint64_t done = 0, uint64_t total = 0);

// Appends to a file, and reports its progress.
class ProgressWriter {
 public:
  ProgressWriter(int descriptor, std::string name, uint64_t total)
      : descriptor_(descriptor), name_(std::move(name)), total_(total) {}

  void write(std::string_view bytes);
  void write(const Blob& blob);
  void pad_to(uint64_t offset);

 private:
  int descriptor_;
  std::string name_;
  uint64_t total_;
  uint64_t done_ = 0;
};

}  // namespace tensoropt
