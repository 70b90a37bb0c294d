#include "cmd/diff/contents.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "cmd/output/table.h"
#include "cmd/output/tally.h"
#include "ir/runtime/worst_figures.h"
#include "support/text.h"

namespace tensoropt {
namespace {

// The shortest text that gives the number back.
template <typename Number>
std::string exact_text(Number number) {
  std::array<char, 32> text{};
  return {text.data(), std::to_chars(text.data(), text.data() + text.size(), number).ptr};
}

std::vector<std::string> element_texts(const Tensor& tensor) {
  if (tensor.elem == ElemType::kString) return tensor.strings();
  std::vector<std::string> texts;
  if (is_float(tensor.elem)) {
    for (const double value : tensor.doubles())
      texts.push_back(tensor.elem == ElemType::kDouble ? exact_text(value) : exact_text(static_cast<float>(value)));
  } else {
    for (const int64_t value : tensor.ints())
      texts.push_back(tensor.elem == ElemType::kUint64 ? cat(static_cast<uint64_t>(value)) : cat(value));
  }
  return texts;
}

std::string tensor_text(const Tensor& tensor) {
  constexpr int64_t kMostShown = 8;
  const bool is_shown = tensor.count() <= kMostShown && (is_number(tensor.elem) || tensor.elem == ElemType::kString);
  return cat(tensor.elem, '[', join(tensor.dims, ","), ']',
             is_shown ? cat(" {", join(element_texts(tensor), ", "), '}') : "");
}

std::string sparse_text(const SparseTensor& sparse) {
  return cat("sparse [", join(sparse.dims, ","), "] of ", tensor_text(*sparse.values));
}

std::string type_text(const DeclaredType& type) {
  const std::string member = type.member.empty() ? "?" : type_text(type.member[0]);
  std::string tensor = cat(type.elem, type.shape ? to_string(*type.shape) : "[...]");
  switch (type.kind) {
    case TypeKind::kTensor: return tensor;
    case TypeKind::kSparseTensor: return cat("sparse_tensor(", tensor, ')');
    case TypeKind::kSequence: return cat("seq(", member, ')');
    case TypeKind::kOptional: return cat("optional(", member, ')');
    case TypeKind::kMap: return cat("map(", type.elem, ", ", member, ')');
    case TypeKind::kOpaque: return "opaque";
    default: return "?";
  }
}

bool same_sparse(const SparseTensor& a, const SparseTensor& b) {
  const bool same_indices = a.indices && b.indices ? a.indices->same_value(*b.indices) : a.indices == b.indices;
  return a.dims == b.dims && same_indices && a.values->same_value(*b.values);
}

// For tensors of one type and shape that differ.
std::string element_difference(const Tensor& a, const Tensor& b) {
  constexpr uint64_t kPart = 1 << 16;
  const uint64_t width = packed_size(a.elem, 1);
  const auto count = static_cast<uint64_t>(a.count());
  const std::array bytes{a.bytes(), b.bytes()};
  const auto part_of = [&](size_t side, uint64_t first, uint64_t size) {
    return Tensor::from_bytes(a.elem, {static_cast<int64_t>(size)},
                              bytes[side].slice(first * width, size * width).load());
  };
  int64_t changed = 0;
  double largest = -1;
  uint64_t furthest = 0;
  for (uint64_t first = 0; first < count; first += kPart) {
    const uint64_t size = std::min(kPart, count - first);
    const Tensor was = part_of(0, first, size);
    const Tensor is = part_of(1, first, size);
    const std::string_view old_bytes = was.stored.view();
    const std::string_view new_bytes = is.stored.view();
    if (old_bytes == new_bytes) continue;
    const std::vector<double> old_values = was.doubles();
    const std::vector<double> new_values = is.doubles();
    for (uint64_t i = 0; i < size; ++i) {
      if (old_bytes.substr(i * width, width) == new_bytes.substr(i * width, width)) continue;
      ++changed;
      const double gap = std::abs(old_values[i] - new_values[i]);
      if (gap <= largest || largest == HUGE_VAL) continue;
      largest = std::isnan(gap) ? HUGE_VAL : gap;
      furthest = first + i;
    }
  }
  return cat(with_separators(changed), " of ", with_separators(a.count()),
             changed == 1 ? " differs: " : " differ, most ", place_text(a.dims, furthest), " was ",
             element_texts(part_of(0, furthest, 1))[0], " and is ", element_texts(part_of(1, furthest, 1))[0]);
}

}  // namespace

std::string declared_text(const ValueInfo* info) {
  return info != nullptr && info->type ? type_text(*info->type) : "?";
}

std::string weight_text(const Value& weight) {
  return weight.data ? tensor_text(*weight.data) : sparse_text(*weight.sparse_data);
}

std::string attribute_text(const Attribute& attribute) {
  if (!attribute.reference.empty()) return '@' + attribute.reference;
  if (attribute.holds_graphs()) return counted(attribute.list<Ints>().size(), "graph");
  std::vector<std::string> items = attribute.list<Attribute::Strings>();
  for (const int64_t value : attribute.list<Ints>()) items.push_back(cat(value));
  for (const float value : attribute.list<Attribute::Floats>()) items.push_back(exact_text(value));
  for (const TensorPtr& value : attribute.list<Attribute::Tensors>()) items.push_back(tensor_text(*value));
  for (const SparseTensor& value : attribute.list<Attribute::SparseTensors>()) items.push_back(sparse_text(value));
  constexpr std::array kLists{AttrKind::kInts, AttrKind::kFloats, AttrKind::kStrings, AttrKind::kTensors};
  return std::ranges::count(kLists, attribute.kind) > 0 ? cat('[', join(items, ","), ']') : join(items, ",");
}

bool same_attribute(const Attribute& a, const Attribute& b) {
  if (a.kind != b.kind || a.reference != b.reference) return false;
  if (a.holds_graphs()) return a.list<Ints>().size() == b.list<Ints>().size();
  if (a.list<Attribute::SparseTensors>().empty() && b.list<Attribute::SparseTensors>().empty()) return a.same_value(b);
  return std::ranges::equal(a.list<Attribute::SparseTensors>(), b.list<Attribute::SparseTensors>(), same_sparse);
}

std::string weight_difference(const Value& a, const Value& b) {
  if (!a.data || !b.data) return !a.data && !b.data && same_sparse(*a.sparse_data, *b.sparse_data) ? "" : "contents";
  if (a.data->elem != b.data->elem) return "element type";
  if (a.data->dims != b.data->dims) return "shape";
  if (a.data->same_value(*b.data)) return "";
  return is_number(a.data->elem) ? element_difference(*a.data, *b.data) : "contents";
}

}  // namespace tensoropt
