// Protobuf's wire format. Models are read and written at this level so that weights can stay on disk,
// which protobuf's own parser cannot do.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "support/blob.h"
#include "support/errors.h"

namespace tensoropt::wire {

// The bytes are not a protobuf message.
class FormatError : public InputError {
 public:
  using InputError::InputError;
};

enum class Kind : uint8_t { kVarint = 0, kFixed64 = 1, kBytes = 2, kFixed32 = 5 };

// The number and the kind together, as on the wire. A field of an unexpected kind thus reads as an unknown one.
constexpr uint64_t tag(uint32_t number, Kind kind) { return uint64_t{number} << 3 | static_cast<uint64_t>(kind); }
constexpr uint64_t varint_tag(uint32_t number) { return tag(number, Kind::kVarint); }
constexpr uint64_t bytes_tag(uint32_t number) { return tag(number, Kind::kBytes); }

struct Field {
  uint64_t tag = 0;
  uint64_t varint = 0;
  std::string_view payload;
  std::string_view whole;  // with its tag

  uint64_t number() const { return tag >> 3; }
  Kind kind() const { return static_cast<Kind>(tag & 7U); }
  int64_t integer() const { return static_cast<int64_t>(varint); }
};

// Each takes its item off the front of `bytes`, or throws FormatError.
uint64_t take_varint(std::string_view& bytes);
Field take_field(std::string_view& bytes);

// A repeated field's values, packed or not.
void append_integers(const Field& field, std::vector<int64_t>& values);
void append_floats(const Field& field, std::vector<float>& values);

// A message being written. Large payloads are referred to, not copied.
class Message {
 public:
  void varint(uint64_t tag, int64_t value);
  void fixed32(uint64_t tag, float value);
  void bytes(uint64_t tag, std::string_view payload);
  void bytes_unless_empty(uint64_t tag, std::string_view payload);
  void blob(uint64_t tag, const Blob& payload);
  void message(uint64_t tag, const Message& inner);
  // Fields that are already serialized.
  void fields(std::string_view serialized) { text_ += serialized; }
  void fields(const Blob& serialized);

  uint64_t size() const { return text_.size() + blob_bytes_; }
  std::string to_string() const;
  void write_to(int descriptor, const std::string& name) const;

 private:
  void put_varint(uint64_t value);

  std::string text_;
  std::vector<std::pair<size_t, Blob>> blobs_;  // each with its place in the text
  uint64_t blob_bytes_ = 0;
};

}  // namespace tensoropt::wire
