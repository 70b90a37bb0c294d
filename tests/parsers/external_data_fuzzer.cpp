// Lines of a location, an offset, a length and a size. No byte may come from outside the model's folder.
#include <filesystem>

#include "ir/onnx/external_data.h"
#include "support/text.h"
#include "tests/helpers/program.h"
#include "tests/parsers/fuzzer.h"

namespace tensoropt::fuzz {
namespace {

namespace fs = std::filesystem;

const std::string kInside(64, 'i');
const std::string kOutside(64, 'o');

struct Folders {
  Folders() {
    for (const char* name : {"model/sub", "model2", "repo/blobs", "repo/snapshots/main"})
      fs::create_directories(root.path(name));
    for (const char* name : {"model/m.onnx", "model/data", "model/sub/data", "repo/blobs/m", "repo/blobs/data"})
      root.write(name, kInside);
    for (const char* name : {"secret", "model2/data", "repo/secret"}) root.write(name, kOutside);
    const std::pair<const char*, const char*> links[] = {
        {"model/near", "sub/data"},
        {"model/far", "../secret"},
        {"model/up", ".."},
        {"model/twin", "../model2"},
        {"model/loop", "loop"},
        {"repo/snapshots/main/m.onnx", "../../blobs/m"},
        {"repo/snapshots/main/data", "../../blobs/data"},
        {"repo/snapshots/main/far", "../../secret"},
        {"repo/snapshots/main/up", "../.."},
    };
    for (const auto& [name, target] : links) fs::create_symlink(target, root.path(name));
  }

  test::TempFolder root;
};

void find_beside(const std::string& model, const ExternalReference& reference, std::optional<uint64_t> size) try {
  const Blob found = ExternalData(model).find(reference, size).load();
  expect(found.size() == size.value_or(found.size()), "the data has another size than was asked for");
  expect(kInside.starts_with(found.view()), "the data comes from outside the model's folder");
} catch (const InputError&) {
  return;
}

}  // namespace

void fuzz_one(std::string_view bytes) {
  static const Folders kFolders;
  const std::vector<std::string> lines = split(bytes, '\n');
  const auto line = [&](size_t index) { return index < lines.size() ? std::optional(lines[index]) : std::nullopt; };
  int64_t size = 0;
  const bool has_size = parse_integer(line(3).value_or(""), size);
  for (const char* model : {"model/m.onnx", "repo/snapshots/main/m.onnx"}) {
    find_beside(kFolders.root.path(model), {line(0).value_or(""), line(1), line(2)},
                has_size ? std::optional<uint64_t>(size) : std::nullopt);
  }
}

}  // namespace tensoropt::fuzz
