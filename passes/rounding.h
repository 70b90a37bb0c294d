#pragma once

#include <unordered_map>

#include "ir/graph.h"

namespace tensoropt {

// A fusion changes the last bits of a float. That is harmless unless the model goes on to round the value to a size
// or a quantization step, or to use it as a phase: there the last bit can change the whole result.
class RoundingHazards {
 public:
  bool is_amplified(const Value& value);
  // After values gain users.
  void forget() { known_ = {}; }

 private:
  std::unordered_map<uint64_t, bool> known_;
};

}  // namespace tensoropt
