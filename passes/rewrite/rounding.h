#pragma once

#include <unordered_map>

#include "ir/model.h"

namespace tensoropt {

// A fusion changes the last bits of a float. That is harmless unless the model goes on to round the value to a size
// or a quantization step, or to use it as a phase: there the last bit can change the whole result.
class RoundingHazards {
 public:
  explicit RoundingHazards(Model& model) : model_(model) {}

  bool is_amplified(const Value& value);
  // After values gain users.
  void forget() {
    known_ = {};
    calls_ = {};
  }

 private:
  Values successors(const Value& value);
  const std::vector<const Node*>& calls_of(const Function& function);

  Model& model_;
  std::unordered_map<uint64_t, bool> known_;
  std::unordered_map<const Function*, std::vector<const Node*>> calls_;
};

}  // namespace tensoropt
