#include "ir/onnx/wire.h"

#include <bit>
#include <cstring>

#include "support/progress.h"

namespace tensoropt::wire {
namespace {

std::string_view take_bytes(std::string_view& bytes, uint64_t count) {
  if (count > bytes.size()) throw FormatError("it ends in the middle of a field");
  const std::string_view taken = bytes.substr(0, count);
  bytes.remove_prefix(count);
  return taken;
}

}  // namespace

uint64_t take_varint(std::string_view& bytes) {
  uint64_t value = 0;
  for (size_t i = 0; i < 10; ++i) {
    if (i == bytes.size()) throw FormatError("it ends in the middle of a number");
    const auto byte = static_cast<unsigned char>(bytes[i]);
    value |= static_cast<uint64_t>(byte & 0x7fU) << (7 * i);
    if (byte < 0x80) {
      bytes.remove_prefix(i + 1);
      return value;
    }
  }
  throw FormatError("it has a number that is too long");
}

Field take_field(std::string_view& bytes) {
  const std::string_view start = bytes;
  Field field;
  field.tag = take_varint(bytes);
  if (field.number() == 0 || field.tag > UINT32_MAX) throw FormatError("it has a field with no valid number");
  switch (field.kind()) {
    case Kind::kVarint: field.varint = take_varint(bytes); break;
    case Kind::kFixed64: field.payload = take_bytes(bytes, 8); break;
    case Kind::kFixed32: field.payload = take_bytes(bytes, 4); break;
    case Kind::kBytes: field.payload = take_bytes(bytes, take_varint(bytes)); break;
    default: throw FormatError("it has a field of no known kind");
  }
  field.whole = start.substr(0, start.size() - bytes.size());
  return field;
}

void append_integers(const Field& field, std::vector<int64_t>& values) {
  if (field.kind() == Kind::kVarint) return values.push_back(field.integer());
  for (std::string_view rest = field.payload; !rest.empty();) values.push_back(static_cast<int64_t>(take_varint(rest)));
}

void append_floats(const Field& field, std::vector<float>& values) {
  for (std::string_view rest = field.payload; !rest.empty();) {
    std::memcpy(&values.emplace_back(), take_bytes(rest, sizeof(float)).data(), sizeof(float));
  }
}

void Message::put_varint(uint64_t value) {
  for (; value >= 0x80; value >>= 7) text_ += static_cast<char>(value | 0x80U);
  text_ += static_cast<char>(value);
}

void Message::varint(uint64_t tag, int64_t value) {
  put_varint(tag);
  put_varint(static_cast<uint64_t>(value));
}

void Message::fixed32(uint64_t tag, float value) {
  put_varint(tag);
  text_.append(reinterpret_cast<const char*>(&value), sizeof value);
}

void Message::bytes(uint64_t tag, std::string_view payload) {
  varint(tag, static_cast<int64_t>(payload.size()));
  text_ += payload;
}

void Message::bytes_unless_empty(uint64_t tag, std::string_view payload) {
  if (!payload.empty()) bytes(tag, payload);
}

void Message::blob(uint64_t tag, const Blob& payload) {
  varint(tag, static_cast<int64_t>(payload.size()));
  fields(payload);
}

void Message::fields(const Blob& serialized) {
  constexpr uint64_t kWorthAReference = 1 << 12;
  if (serialized.size() <= kWorthAReference) return fields(serialized.load().view());
  blobs_.emplace_back(text_.size(), serialized);
  blob_bytes_ += serialized.size();
}

void Message::message(uint64_t tag, const Message& inner) {
  varint(tag, static_cast<int64_t>(inner.size()));
  for (const auto& [place, payload] : inner.blobs_) blobs_.emplace_back(text_.size() + place, payload);
  blob_bytes_ += inner.blob_bytes_;
  text_ += inner.text_;
}

std::string Message::to_string() const {
  std::string out;
  out.reserve(size());
  size_t done = 0;
  for (const auto& [place, payload] : blobs_) {
    out.append(text_, done, place - done).append(payload.load().view());
    done = place;
  }
  return out.append(text_, done);
}

void Message::write_to(int descriptor, const std::string& name) const {
  const std::string_view text = text_;
  ProgressWriter file(descriptor, name, size());
  size_t done = 0;
  for (const auto& [place, payload] : blobs_) {
    file.write(text.substr(done, place - done));
    file.write(payload);
    done = place;
  }
  file.write(text.substr(done));
}

}  // namespace tensoropt::wire
