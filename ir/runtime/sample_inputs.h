// Seeded inputs for a model that comes with none.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "ir/model.h"
#include "ir/runtime/session.h"

namespace tensoropt {

class SampleInputs {
 public:
  // One size for each dynamic dim that the others do not decide.
  using Sizes = Ints;
  // Integers are often indices, masks or divisors, so there are several ways to draw them.
  static constexpr int kValueStyles = 5;
  static constexpr int kZerosAndOnes = 1;
  static constexpr int kPositiveFloats = 4;

  // The model's shapes must be inferred. Throws RunError for an input of a type that cannot be made up.
  SampleInputs(const Model& model, uint64_t seed);

  // All 1, all different, larger, and each of the first few 1 and 0 in turn.
  std::vector<Sizes> usual_sizes() const;
  // For models that need large images, equal dims, or one dim that is the sum of others.
  std::vector<Sizes> fallback_sizes() const;

  // Nothing if the sizes are impossible or too large.
  std::optional<Feed> make(const Sizes& sizes, int style);
  // "batch=2, seq=3"
  std::string describe(const Sizes& sizes) const;

 private:
  std::optional<RunValue> make_value(const Type& type, const Sizes& sizes, int style);
  Sizes within_bounds(Sizes sizes) const;
  uint64_t next_random();

  std::vector<std::pair<std::string, Type>> inputs_;
  std::vector<Dim> symbols_;
  std::vector<bool> is_spatial_;
  uint64_t state_;
};

}  // namespace tensoropt
