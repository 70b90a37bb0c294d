// Protobuf's own parser is the judge here, since tensoropt does not use it for binary files.
#include <google/protobuf/text_format.h>
#include <google/protobuf/util/message_differencer.h>
#include <onnx/onnx_pb.h>

#include <catch2/catch_test_macros.hpp>
#include <filesystem>

#include "tests/helpers/program.h"

using namespace tensoropt::test;
using google::protobuf::FieldDescriptor;
using google::protobuf::Message;
using google::protobuf::util::MessageDifferencer;

namespace {

// Gives each message a field of its own that no version of ONNX has.
void add_unknown_fields(Message& message, std::vector<std::string>& marks) {
  const auto* reflection = message.GetReflection();
  std::vector<const FieldDescriptor*> fields;
  reflection->ListFields(message, &fields);
  for (const FieldDescriptor* field : fields) {
    if (field->type() != FieldDescriptor::TYPE_MESSAGE) continue;
    if (!field->is_repeated()) add_unknown_fields(*reflection->MutableMessage(&message, field), marks);
    for (int i = 0; field->is_repeated() && i < reflection->FieldSize(message, field); ++i)
      add_unknown_fields(*reflection->MutableRepeatedMessage(&message, field, i), marks);
  }
  marks.push_back("<" + std::string(message.GetTypeName()) + " " + std::to_string(marks.size()) + ">");
  reflection->MutableUnknownFields(&message)->AddLengthDelimited(999, marks.back());
}

onnx::ModelProto every_field() {
  onnx::ModelProto model;
  REQUIRE(
      google::protobuf::TextFormat::ParseFromString(read_file(source_path("testdata/every_field.textproto")), &model));
  return model;
}

onnx::ModelProto through_tensoropt(const onnx::ModelProto& model, std::vector<std::string> flags) {
  flags.insert(flags.end(), {"-", "-o", "-", "-q"});
  const Ran ran = run_tensoropt(flags, model.SerializeAsString());
  INFO(ran.err);
  REQUIRE(ran.status == 0);
  onnx::ModelProto result;
  REQUIRE(result.ParseFromString(ran.out));
  return result;
}

// With PARTIAL, `got` may have more.
std::string differences(const Message& wanted, const Message& got, MessageDifferencer::Scope scope) {
  std::string report;
  MessageDifferencer differencer;
  differencer.ReportDifferencesToString(&report);
  differencer.set_scope(scope);
  differencer.set_report_moves(false);
  if (scope == MessageDifferencer::PARTIAL) differencer.set_repeated_field_comparison(MessageDifferencer::AS_SET);
  return differencer.Compare(wanted, got) ? "" : report + " (differs)";
}

}  // namespace

TEST_CASE("With no passes, every field is written back") {
  onnx::ModelProto model = every_field();
  std::vector<std::string> marks;
  add_unknown_fields(model, marks);
  const onnx::ModelProto result = through_tensoropt(model, {"--passes", "none"});
  CHECK(differences(model, result, MessageDifferencer::FULL).empty());
  const bool same_bytes = result.SerializeAsString() == model.SerializeAsString();
  CHECK(same_bytes);
}

TEST_CASE("Every field survives the whole pipeline") {
  onnx::ModelProto model = every_field();
  const onnx::ModelProto result = through_tensoropt(model, {});
  model.mutable_graph()->mutable_node()->DeleteSubrange(0, 1);
  CHECK(result.graph().node_size() == model.graph().node_size());
  const std::string lost = differences(model, result, MessageDifferencer::PARTIAL);
  INFO(lost);
  CHECK(lost.empty());
}

TEST_CASE("Unknown fields survive the whole pipeline") {
  onnx::ModelProto model = every_field();
  std::vector<std::string> marks;
  add_unknown_fields(model, marks);
  const std::string dead_node = model.graph().node(0).SerializeAsString();
  const std::string result = through_tensoropt(model, {}).SerializeAsString();
  for (const std::string& mark : marks) {
    INFO(mark);
    CHECK((result.find(mark) != std::string::npos) == (dead_node.find(mark) == std::string::npos));
  }
}

TEST_CASE("With no passes, real models are written back as they were") {
  int count = 0;
  for (const auto& file : std::filesystem::directory_iterator(source_path("testdata/models"))) {
    if (file.path().extension() != ".onnx") continue;
    onnx::ModelProto model;
    REQUIRE(model.ParseFromString(read_file(file.path())));
    INFO(file.path());
    const bool same = through_tensoropt(model, {"--passes", "none"}).SerializeAsString() == model.SerializeAsString();
    CHECK(same);
    ++count;
  }
  CHECK(count >= 5);
}
