#include "ir/onnx/write.h"

#include <algorithm>
#include <cerrno>
#include <filesystem>

#include "ir/limits.h"
#include "ir/onnx/encode.h"
#include "ir/onnx/proto_formats.h"
#include "ir/onnx/read.h"
#include "ir/onnx/text_format.h"
#include "support/blob.h"
#include "support/file.h"
#include "support/progress.h"
#include "support/text.h"

namespace tensoropt {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kBinaryName = "staged.onnx";
constexpr std::string_view kTextName = "staged.text";

// Links count, since the input may be reached through one.
bool would_replace(const fs::path& path, const fs::path& file) {
  std::error_code ignored;
  return fs::equivalent(path, file, ignored);
}

std::string beside(const std::string& path, const std::string& name) { return fs::path(path).replace_filename(name); }

}  // namespace

StagedModel::StagedModel(Model& model, std::string destination, WriteOptions options)
    : model_(model), destination_(std::move(destination)), options_(std::move(options)), folder_(destination_) {
  if (reads_data_from(model, destination_)) {
    throw InputError(cat(quote(destination_), " holds the input's weights; choose another output"));
  }
  const bool one_file = is_text_path(destination_) || is_stream(destination_);
  if (one_file && options_.external_data) throw InputError("--external-data needs a binary .onnx file as the output");
  if (!one_file && (options_.external_data || !model.data_files.empty())) {
    write_with_data();
    return;
  }
  const wire::Message message = encode_model(model);
  if (message.size() > limits::kProtobufBytes) {
    if (one_file) throw InputError("a model of over 2 GB needs external data; write it to a binary .onnx file");
    write_with_data();
    return;
  }
  size_ = message.size();
  message.write_to(folder_.create(kBinaryName).get(), destination_);
  if (is_text_path(destination_)) {
    const FileFormat format = format_of(destination_);
    const std::string text =
        format == FileFormat::kOnnxText ? model_to_text(model) : model_to_proto_text(model, format);
    write_all(folder_.create(kTextName).get(), text, destination_);
    size_ = text.size();
  }
}

std::string StagedModel::path() const { return folder_.path_of(kBinaryName); }

std::string StagedModel::choose_data_name() const {
  const std::string stem = destination_.empty() ? "model" : fs::path(destination_).filename().string();
  if (destination_.empty()) return stem + ".data";
  std::error_code ignored;
  const bool in_place =
      fs::weakly_canonical(fs::absolute(destination_).parent_path(), ignored) / stem ==
      fs::weakly_canonical(fs::absolute(options_.source.empty() ? "." : options_.source).parent_path(), ignored) /
          fs::path(options_.source).filename();
  for (int attempt = 0;; ++attempt) {
    std::string name = attempt == 0 ? stem + ".data" : cat(stem, '.', attempt, ".data");
    const auto taken = [&](const std::string& file) { return would_replace(beside(destination_, name), file); };
    if (!taken(options_.source) && (in_place || std::ranges::none_of(model_.data_files, taken))) return name;
  }
}

void StagedModel::write_graph(std::string_view name, const std::string& data_name) const {
  DataFile data;
  data.location = data_name;
  encode_model(model_, {.data_file = &data}).write_to(folder_.create(name).get(), destination_);
}

void StagedModel::write_with_data() {
  DataFile data;
  data.location = choose_data_name();
  const wire::Message message = encode_model(model_, {.data_file = &data});
  if (message.size() > limits::kProtobufBytes)
    throw InputError("the graph alone is over protobuf's 2 GB; split the model");
  message.write_to(folder_.create(kBinaryName).get(), destination_);
  size_ = message.size() + data.size;
  if (data.tensors.empty()) return;
  data_name_ = data.location;
  const FileHandle file = folder_.create(data_name_);
  ProgressWriter writer(file.get(), beside(destination_, data_name_), data.size);
  for (const auto& [offset, tensor] : data.tensors) {
    writer.pad_to(offset);
    writer.write(tensor->bytes());
  }
}

// The source must stay whole, and two files cannot be renamed at once. So an interim model, which finds the new
// data under another name, takes its place while the data file is replaced.
void StagedModel::replace_source() {
  const std::string interim_name = fs::path(folder_.path_of("")).parent_path().filename().string() + ".data";
  const std::string interim_path = beside(destination_, interim_name);
  write_graph("interim.onnx", interim_name);
  folder_.flush("interim.onnx");
  std::error_code error;
  fs::create_hard_link(folder_.path_of(data_name_), interim_path, error);
  if (error) {
    // The file system has no hard links.
    Blob::lazy_file(folder_.path_of(data_name_)).write_to(folder_.create("interim.data").get(), interim_path);
    folder_.flush("interim.data");
    folder_.publish("interim.data", interim_path);
  }
  folder_.publish("interim.onnx", destination_);
  folder_.publish(data_name_, beside(destination_, data_name_));
  folder_.publish(kBinaryName, destination_);
  fs::remove(interim_path, error);
}

void StagedModel::commit() {
  const std::string_view name = is_text_path(destination_) ? kTextName : kBinaryName;
  const bool replaces_source = !is_stream(destination_) && would_replace(destination_, options_.source);
  if (replaces_source) {
    // The only copy must also survive a power cut.
    folder_.flush(name);
    if (!data_name_.empty()) folder_.flush(data_name_);
  }
  if (data_name_.empty()) return folder_.publish(name, destination_);
  const std::string data_path = beside(destination_, data_name_);
  std::error_code ignored;
  if (fs::is_directory(data_path, ignored))
    throw InputError(cat(quote(data_path), " is a folder; choose another output"));
  // Whoever holds the lock of the file at `data_path` may replace the pair. The new file comes there locked.
  const FileHandle new_data_lock = lock_file(folder_.path_of(data_name_));

  const FileHandle old_data_lock = lock_file(data_path);
  if (replaces_source && fs::file_size(data_path, ignored) > 0) return replace_source();
  // An earlier output must not meet the new weights.
  if (!replaces_source) remove_file(destination_);
  folder_.publish(data_name_, data_path);
  folder_.publish(name, destination_);
}

bool reads_data_from(const Model& model, const std::string& path) {
  return std::ranges::any_of(model.data_files, [&](const std::string& file) { return would_replace(path, file); });
}

void write_model(Model& model, const std::string& path, WriteOptions options) {
  StagedModel(model, path, std::move(options)).commit();
}

}  // namespace tensoropt
