// ONNX Runtime on the CPU, with its optimizations off. The library is loaded on first need.
#pragma once

#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "ir/tensor.h"

namespace tensoropt {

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
  static Session from_file(const std::string& path);
  static Session from_bytes(std::string_view bytes);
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

}  // namespace tensoropt
