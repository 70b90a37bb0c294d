#include "ir/attribute.h"

#include <algorithm>
#include <bit>

#include "support/hash.h"

namespace tensoropt {
namespace {

uint32_t bits_of(float value) { return std::bit_cast<uint32_t>(value); }

template <typename List>
Attribute make_attribute(std::string name, AttrKind kind, List values) {
  Attribute attribute;
  attribute.name = std::move(name);
  attribute.kind = kind;
  attribute.values = std::move(values);
  return attribute;
}

}  // namespace

Attribute Attribute::of_int(std::string name, int64_t value) {
  return make_attribute(std::move(name), AttrKind::kInt, Ints{value});
}

Attribute Attribute::of_ints(std::string name, Ints values) {
  return make_attribute(std::move(name), AttrKind::kInts, std::move(values));
}

Attribute Attribute::of_float(std::string name, float value) {
  return make_attribute(std::move(name), AttrKind::kFloat, Floats{value});
}

Attribute Attribute::of_floats(std::string name, Floats values) {
  return make_attribute(std::move(name), AttrKind::kFloats, std::move(values));
}

Attribute Attribute::of_string(std::string name, std::string value) {
  return make_attribute(std::move(name), AttrKind::kString, Strings{std::move(value)});
}

Attribute Attribute::of_tensor(std::string name, TensorPtr value) {
  return make_attribute(std::move(name), AttrKind::kTensor, Tensors{std::move(value)});
}

bool Attribute::same_value(const Attribute& other) const {
  if (kind != other.kind || reference != other.reference || holds_graphs() || !list<SparseTensors>().empty())
    return false;
  return list<Ints>() == other.list<Ints>() && list<Strings>() == other.list<Strings>() &&
         std::ranges::equal(list<Floats>(), other.list<Floats>(), {}, bits_of, bits_of) &&
         std::ranges::equal(list<Tensors>(), other.list<Tensors>(),
                            [](const TensorPtr& a, const TensorPtr& b) { return a->same_value(*b); });
}

uint64_t Attribute::hash() const {
  uint64_t hash = std::hash<std::string>()(name);
  for (const int64_t value : list<Ints>()) hash = hash_combine(hash, static_cast<uint64_t>(value));
  for (const float value : list<Floats>()) hash = hash_combine(hash, bits_of(value));
  for (const std::string& value : list<Strings>()) hash = hash_combine(hash, std::hash<std::string>()(value));
  for (const TensorPtr& value : list<Tensors>()) hash = hash_combine(hash, value->hash());
  return hash;
}

}  // namespace tensoropt
