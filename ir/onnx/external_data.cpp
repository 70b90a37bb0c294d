#include "ir/onnx/external_data.h"

#include <algorithm>
#include <filesystem>

#include "support/errors.h"
#include "support/text.h"

namespace tensoropt {
namespace {

namespace fs = std::filesystem;

bool lies_in(const fs::path& file, const fs::path& folder) {
  return std::ranges::mismatch(folder, file).in1 == folder.end();
}

// Hugging Face's cache: REPO/snapshots/REVISION/... are links into REPO/blobs.
bool is_cached_download(const fs::path& model, const fs::path& real_folder, const fs::path& real_data) {
  std::error_code error;
  const fs::path blobs = fs::canonical(model, error).parent_path();
  return !error && blobs.filename() == "blobs" && real_data.parent_path() == blobs &&
         lies_in(real_folder, blobs.parent_path() / "snapshots");
}

uint64_t parse_size(const std::string& text, std::string_view key) {
  int64_t value = 0;
  if (!parse_integer(text, value) || value < 0)
    throw InputError(cat("its external data has the ", key, ' ', quote(text)));
  return static_cast<uint64_t>(value);
}

}  // namespace

std::string ExternalData::checked_path(const std::string& location) const {
  const std::string subject = "its external data " + quote(location);
  constexpr std::string_view kRemedy = "; put the data beside the model and save the model with that relative location";
  if (model_path_.empty()) throw InputError(subject + " cannot be found from a pipe; give the model's path");
  if (location.empty() || location.find('\0') != std::string::npos)
    throw InputError("its external data has no valid location");
  const fs::path relative = fs::path(location).lexically_normal();
  if (relative.is_absolute()) throw InputError(cat(subject, " is an absolute path", kRemedy));
  if (*relative.begin() == "..") throw InputError(cat(subject, " lies outside the model's folder", kRemedy));

  std::error_code error;
  const fs::path folder = fs::canonical(fs::absolute(model_path_).parent_path(), error);
  const fs::path real = error ? fs::path() : fs::canonical(folder / relative, error);
  if (error) throw InputError(cat(subject, " is missing (", error.message(), "); copy it along with the model"));
  if (!lies_in(real, folder) && !is_cached_download(model_path_, folder, real)) {
    throw InputError(cat(subject, " is a link that leads outside the model's folder; replace the link by a copy"));
  }
  return real;
}

Blob ExternalData::find(const ExternalReference& reference, std::optional<uint64_t> size) {
  auto found = by_location_.find(reference.location);
  if (found == by_location_.end()) {
    files_.push_back(checked_path(reference.location));
    found = by_location_.emplace(reference.location, Blob::lazy_file(files_.back())).first;
  }
  const Blob& file = found->second;
  const uint64_t offset = reference.offset ? parse_size(*reference.offset, "offset") : 0;
  const uint64_t length = reference.length ? parse_size(*reference.length, "length")
                                           : size.value_or(file.size() - std::min(offset, file.size()));
  if (size && length != *size)
    throw InputError(cat("its dims call for ", *size, " bytes but its external data has ", length));
  if (offset > file.size() || length > file.size() - offset) {
    throw InputError(cat("its external data ", quote(reference.location), " is too short: it has ", file.size(),
                         " bytes, and ", offset + length, " are needed; copy or download it again"));
  }
  return file.slice(offset, length);
}

}  // namespace tensoropt
