#include "ir/onnx/decode_parts.h"

#include <algorithm>

#include "ir/limits.h"
#include "ir/onnx/tags.h"
#include "ir/onnx/tensor_fields.h"
#include "support/text.h"

namespace tensoropt {
namespace {

using wire::Field;
using wire::take_field;

void check_rank(size_t rank) {
  if (rank > limits::kRank) throw InputError(cat("a shape has more than ", limits::kRank, " dims; merge some of them"));
}

void read_elem(const Field& field, ElemType& elem, std::string& extras) {
  elem = static_cast<ElemType>(field.integer());
  if (elem == ElemType::kUndefined) extras += field.whole;
}

// False for an entry that does not say where the data is.
bool read_external_entry(std::string_view bytes, ExternalReference& reference) {
  std::string_view key;
  std::string_view value;
  while (!bytes.empty()) {
    const Field field = take_field(bytes);
    if (field.tag == tags::entry::kKey) key = field.payload;
    if (field.tag == tags::entry::kValue) value = field.payload;
  }
  if (key == "location") reference.location = value;
  if (key == "offset") reference.offset = value;
  if (key == "length") reference.length = value;
  // A checksum is of the whole data file, which is written anew.
  return key == "location" || key == "offset" || key == "length" || key == "checksum";
}

Blob gather_fields(const std::vector<std::string_view>& fields, const Blob& file) {
  if (fields.size() == 1) return file.slice(fields[0]);
  return Blob(join(fields, ""));
}

void check_data(const Tensor& tensor) {
  // Counting the numbers of a large tensor would read it; that waits until they are needed.
  constexpr uint64_t kCheckedAtOnce = 1 << 20;
  const uint64_t stored = tensor.stored.size();
  if (tensor.elem == ElemType::kUndefined) throw InputError("it has no element type");
  if (tensor.elem == ElemType::kString) {
    if (tensor.encoding != Tensor::Encoding::kFields) throw InputError("strings cannot be raw data");
    const size_t found = tensor.strings().size();
    if (std::cmp_not_equal(found, tensor.count()))
      throw InputError(cat("its dims call for ", tensor.count(), " strings but it has ", found));
  } else if (bit_width(tensor.elem) == 0) {
    return;
  } else if (tensor.encoding != Tensor::Encoding::kFields) {
    if (stored != tensor.byte_size())
      throw InputError(cat("its dims call for ", tensor.byte_size(), " bytes but it has ", stored));
  } else {
    const bool has_fixed_width = tensor.elem == ElemType::kFloat || tensor.elem == ElemType::kDouble;
    if (stored <= kCheckedAtOnce || has_fixed_width || std::cmp_less(stored, tensor.count())) tensor.bytes();
  }
}

DeclaredDim decode_dim(std::string_view bytes) {
  DeclaredDim dim;
  while (!bytes.empty()) {
    const Field field = take_field(bytes);
    if (field.tag == tags::type::kDimSize) {
      dim.size = field.integer();
      dim.name.reset();
    } else if (field.tag == tags::type::kDimName) {
      dim.name = field.payload;
      dim.size.reset();
    } else {
      dim.extras += field.whole;
    }
  }
  return dim;
}

void decode_shape(std::string_view bytes, DeclaredType& type) {
  type.shape.emplace();
  while (!bytes.empty()) {
    const Field field = take_field(bytes);
    if (field.tag == tags::type::kDim) {
      type.shape->push_back(decode_dim(field.payload));
      check_rank(type.shape->size());
    } else {
      type.shape_extras += field.whole;
    }
  }
}

void decode_type_body(std::string_view bytes, DeclaredType& type, int depth) {
  const bool is_tensor = type.kind == TypeKind::kTensor || type.kind == TypeKind::kSparseTensor;
  const bool is_map = type.kind == TypeKind::kMap;
  const bool has_member = !is_tensor && type.kind != TypeKind::kOpaque;
  while (!bytes.empty()) {
    const Field field = take_field(bytes);
    if ((is_tensor || is_map) && field.tag == tags::type::kElem) {
      read_elem(field, type.elem, type.kind_extras);
    } else if (is_tensor && field.tag == tags::type::kShape) {
      decode_shape(field.payload, type);
    } else if (has_member && field.tag == (is_map ? tags::type::kMapValue : tags::type::kMember)) {
      type.member = {decode_type(field.payload, depth + 1)};
    } else {
      type.kind_extras += field.whole;
    }
  }
}

}  // namespace

void read_string(const Field& field, std::string& value, std::string& extras) {
  value = field.payload;
  if (value.empty()) extras += field.whole;
}

Tensor decode_tensor(std::string_view bytes, const Blob& file, ExternalData& external) {
  Tensor tensor;
  tensor.encoding = Tensor::Encoding::kFields;
  std::vector<std::string_view> typed_fields;
  ExternalReference reference;
  bool is_external = false;
  bool is_segment = false;
  while (!bytes.empty()) {
    const Field field = take_field(bytes);
    if (field.tag == tags::tensor::kDim || field.tag == tags::tensor::kPackedDims) {
      wire::append_integers(field, tensor.dims);
      check_rank(tensor.dims.size());
    } else if (field.tag == tags::tensor::kElem) {
      read_elem(field, tensor.elem, tensor.extras);
    } else if (field.tag == tags::tensor::kName) {
      tensor.name = field.payload;
    } else if (field.tag == tags::tensor::kRaw) {
      tensor.encoding = Tensor::Encoding::kRaw;
      tensor.stored = file.slice(field.payload);
    } else if (is_typed_field(field.number())) {
      const bool adjacent = !typed_fields.empty() && typed_fields.back().end() == field.whole.begin();
      if (adjacent) typed_fields.back() = {typed_fields.back().begin(), field.whole.end()};
      if (!adjacent) typed_fields.push_back(field.whole);
    } else if (field.tag == tags::tensor::kLocation && field.varint == 1) {
      is_external = true;
    } else if (field.tag != tags::tensor::kExternal || !read_external_entry(field.payload, reference)) {
      is_segment |= field.tag == tags::tensor::kSegment;
      tensor.extras += field.whole;
    }
  }
  try {
    if (!checked_count(tensor.dims))
      throw InputError(cat("its dims [", join(tensor.dims, ","), "] are negative or overflow"));
    if (is_external) {
      tensor.encoding = Tensor::Encoding::kExternal;
      tensor.stored =
          external.find(reference, bit_width(tensor.elem) > 0 ? std::optional(tensor.byte_size()) : std::nullopt);
    } else if (tensor.encoding == Tensor::Encoding::kFields || (tensor.stored.size() == 0 && !typed_fields.empty())) {
      tensor.encoding = Tensor::Encoding::kFields;
      tensor.stored = gather_fields(typed_fields, file);
    }
    check_data(tensor);
  } catch (const InputError& error) {
    throw InputError(cat("tensor ", quote(tensor.name.value_or("")), ": ", error.what(),
                         is_segment ? "; no runtime reads tensors in segments" : "",
                         is_external ? "" : "; export the model again"));
  }
  return tensor;
}

SparseTensor decode_sparse_tensor(std::string_view bytes, const Blob& file, ExternalData& external) {
  SparseTensor sparse;
  while (!bytes.empty()) {
    const Field field = take_field(bytes);
    if (field.tag == tags::sparse::kValues || field.tag == tags::sparse::kIndices) {
      (field.tag == tags::sparse::kValues ? sparse.values : sparse.indices) =
          std::make_shared<Tensor>(decode_tensor(field.payload, file, external));
    } else if (field.tag == tags::sparse::kDim || field.tag == tags::sparse::kPackedDims) {
      wire::append_integers(field, sparse.dims);
      check_rank(sparse.dims.size());
    } else {
      sparse.extras += field.whole;
    }
  }
  if (!sparse.values || !checked_count(sparse.dims))
    throw InputError("a sparse tensor has no values, or impossible dims");
  return sparse;
}

DeclaredType decode_type(std::string_view bytes, int depth) {
  if (depth > limits::kNesting)
    throw InputError(cat("a type is nested more than ", limits::kNesting, " deep; flatten it"));
  DeclaredType type;
  while (!bytes.empty()) {
    const Field field = take_field(bytes);
    const auto* kind = std::ranges::find(tags::type::kKinds, field.tag);
    if (kind == std::end(tags::type::kKinds)) {
      type.extras += field.whole;
      continue;
    }
    DeclaredType latest;
    latest.kind = static_cast<TypeKind>(kind - tags::type::kKinds);
    latest.extras = std::move(type.extras);
    decode_type_body(field.payload, latest, depth);
    type = std::move(latest);
  }
  return type;
}

ValueInfo decode_value_info(std::string_view bytes) {
  ValueInfo info;
  while (!bytes.empty()) {
    const Field field = take_field(bytes);
    switch (field.tag) {
      case tags::value_info::kName: read_string(field, info.name, info.extras); break;
      case tags::value_info::kType: info.type = decode_type(field.payload); break;
      default: info.extras += field.whole;
    }
  }
  return info;
}

OpsetImport decode_opset(std::string_view bytes) {
  OpsetImport import;
  while (!bytes.empty()) {
    const Field field = take_field(bytes);
    switch (field.tag) {
      case tags::opset::kDomain: read_string(field, import.domain, import.extras); break;
      case tags::opset::kVersion: import.version = field.integer(); break;
      default: import.extras += field.whole;
    }
  }
  return import;
}

}  // namespace tensoropt
