#include "ir/runtime/sample_inputs.h"

#include <algorithm>
#include <numeric>

#include "support/hash.h"
#include "support/text.h"

namespace tensoropt {
namespace {

constexpr int64_t kMaxElements = int64_t{1} << 27;
constexpr size_t kMostVariations = 4;

// The type that a runtime asks for: a container's members have the shapes that the file declares.
Type feed_type(const Value& input) {
  Type type = map_dims(input.type, resolve);
  if (!type.member) return type;
  const DeclaredType& member = input.declared->type->member[0];
  type.member = std::make_shared<const Type>(declared_facts(member, [](const DeclaredDim&) { return 2; }));
  return type;
}

}  // namespace

SampleInputs::SampleInputs(const Model& model, uint64_t seed) : state_(seed) {
  for (const Value* input : model.graph.inputs()) {
    if (input->data || input->sparse_data) continue;
    if (!input->declared || !input->declared->type || !is_complete(*input->declared->type)) {
      throw RunError(cat("the input ", quote(input->name), " has no type to make values for"));
    }
    const Type& type = inputs_.emplace_back(input->name, feed_type(*input)).second;
    for (size_t axis = 0; type.shape && axis < type.shape->size(); ++axis) {
      for_each_symbol((*type.shape)[axis], [&](Dim symbol) {
        if (std::ranges::count(symbols_, symbol) > 0) return;
        symbols_.push_back(symbol);
        is_spatial_.push_back(axis > 0);
      });
    }
  }
}

SampleInputs::Sizes SampleInputs::within_bounds(Sizes sizes) const {
  for (size_t i = 0; i < sizes.size(); ++i) {
    const Range range = bounds(symbols_[i]);
    sizes[i] = std::min(sizes[i] < range.low ? range.low + std::max<int64_t>(sizes[i] - 1, 0) : sizes[i], range.high);
  }
  return sizes;
}

std::vector<SampleInputs::Sizes> SampleInputs::usual_sizes() const {
  Sizes small(symbols_.size());
  Sizes large(symbols_.size());
  for (size_t i = 0; i < small.size(); ++i) {
    small[i] = 2 + static_cast<int64_t>(i % 8);
    large[i] = is_spatial_[i] ? 23 - 2 * static_cast<int64_t>(i % 8) : 4 + static_cast<int64_t>(i % 3);
  }
  std::vector<Sizes> all{within_bounds(small), within_bounds(Sizes(small.size(), 1)), within_bounds(large)};
  for (size_t i = 0; i < std::min(small.size(), kMostVariations); ++i) {
    for (const int64_t size : {1, 0}) {
      if (bounds(symbols_[i]).low > size) continue;
      all.push_back(all[0]);
      all.back()[i] = size;
    }
  }
  return all;
}

std::vector<SampleInputs::Sizes> SampleInputs::fallback_sizes() const {
  std::vector<Sizes> all;
  for (size_t i = 0; i < std::min(symbols_.size(), 2 * kMostVariations); ++i) {
    all.emplace_back(symbols_.size(), 2);
    all.back()[i] = 4;
  }
  for (const int64_t size : {2, 32, 64, 224}) {
    Sizes& sizes = all.emplace_back();
    for (const bool spatial : is_spatial_) sizes.push_back(spatial || size == 2 ? size : 1);
  }
  for (Sizes& sizes : all) sizes = within_bounds(sizes);
  return all;
}

// SplitMix64: the same numbers with every standard library.
uint64_t SampleInputs::next_random() {
  uint64_t mixed = state_ += 0x9e3779b97f4a7c15ULL;
  mixed = (mixed ^ (mixed >> 30)) * 0xbf58476d1ce4e5b9ULL;
  mixed = (mixed ^ (mixed >> 27)) * 0x94d049bb133111ebULL;
  return mixed ^ (mixed >> 31);
}

std::optional<RunValue> SampleInputs::make_value(const Type& type, const Sizes& sizes, int style) {
  if (type.kind == TypeKind::kOptional) return make_value(*type.member, sizes, style);
  if (type.kind == TypeKind::kSequence) {
    RunValue sequence{.kind = TypeKind::kSequence};
    for (int i = 0; i < 3; ++i) sequence.members.push_back(make_value(*type.member, sizes, style).value_or(RunValue()));
    return sequence;
  }
  if (!type.is_tensor()) throw RunError(cat("values of type ", type, " cannot be made up"));
  const auto size_of = [&](Dim symbol) {
    return sizes[static_cast<size_t>(std::ranges::find(symbols_, symbol) - symbols_.begin())];
  };
  Shape shape = type.shape.value_or(Shape());
  for (Dim& dim : shape) dim = substitute(dim, size_of);
  const auto dims = constant_values(shape);
  if (!dims || checked_count(*dims).value_or(INT64_MAX) > kMaxElements) return std::nullopt;
  const auto count = static_cast<size_t>(*checked_count(*dims));

  if (type.elem == ElemType::kString) {
    std::vector<std::string> words(count);
    for (std::string& word : words) word = cat(next_random() % 5);
    return RunValue{.tensor = Tensor::from_strings(*dims, words)};
  }
  if (!is_number(type.elem)) {
    std::string bytes(packed_size(type.elem, static_cast<int64_t>(count)), '\0');
    for (char& byte : bytes) byte = static_cast<char>(next_random() % 0x40);
    return RunValue{.tensor = Tensor::from_bytes(type.elem, *dims, Blob(std::move(bytes)))};
  }
  std::vector<double> values(count);
  for (double& value : values) {
    const uint64_t bits = next_random();
    const double unit = static_cast<double>(bits >> 11) / static_cast<double>(uint64_t{1} << 53);
    if (is_float(type.elem)) {
      value = style == kPositiveFloats ? 0.5 + unit : 3 * unit - 1.5;
    } else if (type.elem == ElemType::kBool || style == kZerosAndOnes) {
      value = static_cast<double>(bits % 2);
    } else {
      value = style == 0 ? static_cast<double>(1 + bits % 4) : (style == 3 ? 0 : 1);
    }
  }
  return RunValue{.tensor = Tensor::from_doubles(type.elem, *dims, values)};
}

std::optional<Feed> SampleInputs::make(const Sizes& sizes, int style) {
  Feed feed;
  for (const auto& [name, type] : inputs_) {
    auto value = make_value(type, sizes, style);
    if (!value) return std::nullopt;
    feed[name] = std::move(*value);
  }
  return feed;
}

std::string SampleInputs::describe(const Sizes& sizes) const {
  std::vector<std::string> parts;
  for (size_t i = 0; i < sizes.size(); ++i) parts.push_back(cat(symbols_[i], '=', sizes[i]));
  return parts.empty() ? "made-up inputs" : join(parts, ", ");
}

}  // namespace tensoropt
