#include "ir/shapes/small_tensor.h"

#include <cmath>

#include "ir/tensor.h"

namespace tensoropt {

std::optional<Ints> small_dims(const Type& type) {
  if (!type.is_tensor() || !type.shape) return std::nullopt;
  auto dims = constant_values(*type.shape);
  return dims && checked_count(*dims).value_or(INT64_MAX) <= Type::kMaxElements ? dims : std::nullopt;
}

std::vector<Dim> generate_elements(const Ints& dims, const std::function<Dim(const Ints&)>& element) {
  std::vector<Dim> elements(static_cast<size_t>(checked_count(dims).value_or(0)));
  Ints index(dims.size());
  for (Dim& next : elements) {
    next = element(index);
    for (size_t axis = dims.size(); axis > 0; --axis) {
      if (++index[axis - 1] < dims[axis - 1]) break;
      index[axis - 1] = 0;
    }
  }
  return elements;
}

Dim element_at(const Type& type, const Ints& index) {
  if (!type.elements || !type.shape || type.shape->size() > index.size()) return Dim::unknown();
  int64_t offset = 0;
  auto position = index.end() - std::ssize(*type.shape);
  for (const Dim dim : *type.shape) {
    const int64_t at = dim.is(1) ? 0 : *position;
    if (at < 0 || at >= dim.value()) return Dim::unknown();
    offset = offset * dim.value() + at;
    ++position;
  }
  return (*type.elements)[static_cast<size_t>(offset)];
}

std::optional<std::pair<int64_t, int64_t>> small_fraction(double value) {
  constexpr int64_t kFinest = 64;
  for (int64_t denominator = 1; denominator <= kFinest; denominator *= 2) {
    const double numerator = value * static_cast<double>(denominator);
    if (std::abs(numerator) <= kExactInFloat && numerator == std::floor(numerator))
      return std::pair(static_cast<int64_t>(numerator), denominator);
  }
  return std::nullopt;
}

}  // namespace tensoropt
