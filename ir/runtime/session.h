// ONNX Runtime on the CPU. The library is loaded on first need.
#pragma once

#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "ir/tensor.h"

namespace tensoropt {

// The newest that the runtime reads.
inline constexpr int64_t kRuntimeOpset = 25;
inline constexpr int64_t kRuntimeIrVersion = 13;

// The runtime refused a model, or failed while running it.
class RunError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct RunValue {
  TypeKind kind = TypeKind::kTensor;  // kOptional is one that holds nothing
  Tensor tensor;
  std::vector<RunValue> members;  // a sequence's; a map's keys, then its values
};

using Feed = std::map<std::string, RunValue>;

class Session {
 public:
  // The runtime's own rewrites, which have faults of their own.
  enum class Optimizations : uint8_t { kOff, kOn };

  static Session from_file(const std::string& path, Optimizations optimizations = Optimizations::kOff);
  static Session from_bytes(std::string_view bytes, Optimizations optimizations = Optimizations::kOff);
  Session(Session&&) noexcept;
  Session& operator=(Session&&) noexcept;
  ~Session();

  const std::vector<std::string>& output_names() const;
  // Every output, in order.
  std::vector<RunValue> run(const Feed& feed);

 private:
  struct State;
  explicit Session(std::unique_ptr<State> state);
  std::unique_ptr<State> state_;
};

// Loads the library and makes its first session, which is the slow one. Any thread may call it ahead of need.
// Throws InputError if the library cannot be found.
void warm_up_runtime();

// "1.24"
std::string runtime_version();

}  // namespace tensoropt
