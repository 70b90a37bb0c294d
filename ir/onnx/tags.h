// The fields of onnx.proto that the IR interprets.
#pragma once

#include "ir/onnx/wire.h"

namespace tensoropt::tags {

using wire::bytes_tag;
using wire::varint_tag;

namespace model {
inline constexpr uint64_t kIrVersion = varint_tag(1), kGraph = bytes_tag(7), kOpset = bytes_tag(8),
                          kTraining = bytes_tag(20), kFunction = bytes_tag(25);
}
namespace opset {
inline constexpr uint64_t kDomain = bytes_tag(1), kVersion = varint_tag(2);
}
namespace function {
inline constexpr uint64_t kName = bytes_tag(1), kInput = bytes_tag(4), kOutput = bytes_tag(5), kRequired = bytes_tag(6),
                          kNode = bytes_tag(7), kOpset = bytes_tag(9), kDomain = bytes_tag(10),
                          kDefault = bytes_tag(11), kValueInfo = bytes_tag(12), kOverload = bytes_tag(13);
}
namespace graph {
inline constexpr uint64_t kNode = bytes_tag(1), kName = bytes_tag(2), kInitializer = bytes_tag(5),
                          kInput = bytes_tag(11), kOutput = bytes_tag(12), kValueInfo = bytes_tag(13),
                          kAnnotation = bytes_tag(14), kSparseInitializer = bytes_tag(15);
}
namespace node {
inline constexpr uint64_t kInput = bytes_tag(1), kOutput = bytes_tag(2), kName = bytes_tag(3), kOpType = bytes_tag(4),
                          kAttribute = bytes_tag(5), kDomain = bytes_tag(7), kOverload = bytes_tag(8),
                          kDevices = bytes_tag(10);
}
namespace attribute {
inline constexpr uint64_t kName = bytes_tag(1), kKind = varint_tag(20), kReference = bytes_tag(21);
// The number of the field that holds the value, by AttrKind.
inline constexpr uint32_t kValueFields[] = {0, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 22, 23, 14, 15};
}  // namespace attribute
namespace tensor {
inline constexpr uint64_t kDim = varint_tag(1), kPackedDims = bytes_tag(1), kElem = varint_tag(2),
                          kSegment = bytes_tag(3), kString = bytes_tag(6), kName = bytes_tag(8), kRaw = bytes_tag(9),
                          kExternal = bytes_tag(13), kLocation = varint_tag(14);
}
namespace sparse {
inline constexpr uint64_t kValues = bytes_tag(1), kIndices = bytes_tag(2), kDim = varint_tag(3),
                          kPackedDims = bytes_tag(3);
}
namespace annotation {
inline constexpr uint64_t kTensorName = bytes_tag(1), kParameter = bytes_tag(2);
}
namespace training {
inline constexpr uint64_t kInitialization = bytes_tag(1), kAlgorithm = bytes_tag(2),
                          kInitializationBinding = bytes_tag(3), kUpdateBinding = bytes_tag(4);
}
namespace entry {
inline constexpr uint64_t kKey = bytes_tag(1), kValue = bytes_tag(2);
}
namespace value_info {
inline constexpr uint64_t kName = bytes_tag(1), kType = bytes_tag(2);
}
namespace type {
// By TypeKind.
inline constexpr uint64_t kKinds[] = {0,           bytes_tag(1), bytes_tag(4), bytes_tag(5), bytes_tag(9), bytes_tag(8),
                                      bytes_tag(7)};
inline constexpr uint64_t kElem = varint_tag(1), kShape = bytes_tag(2), kMember = bytes_tag(1),
                          kMapValue = bytes_tag(2), kDim = bytes_tag(1), kDimSize = varint_tag(1),
                          kDimName = bytes_tag(2);
}  // namespace type

}  // namespace tensoropt::tags
