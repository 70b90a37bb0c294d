// TensorProto's typed fields: float_data, int32_data and the rest.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "ir/elem_type.h"
#include "support/blob.h"

namespace tensoropt {

bool is_typed_field(uint64_t number);

// The elements as raw_data would hold them. Throws InputError unless there are `count`.
Blob decode_number_fields(const Blob& fields, ElemType elem, int64_t count);
Blob encode_number_fields(const Blob& raw, ElemType elem);

std::vector<std::string> decode_string_fields(const Blob& fields);
Blob encode_string_fields(std::span<const std::string> values);

}  // namespace tensoropt
