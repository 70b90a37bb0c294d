#include "tests/helpers/text_case.h"

#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

#include <catch2/catch_test_macros.hpp>
#include <nlohmann/json.hpp>
#include <random>
#include <set>

#include "ir/onnx/read.h"
#include "ir/shapes/inference.h"
#include "support/text.h"
#include "tests/helpers/program.h"

namespace tensoropt::test {
namespace {

using Json = nlohmann::json;
using Settings = std::map<std::string, std::string>;

// "a=1 ; b=2"
Settings settings_in(const std::string& line, char separator) {
  Settings settings;
  for (const std::string& part : split(line, separator)) settings.insert(absl::StrSplit(trim(part), '='));
  return settings;
}

void flatten(const Json& json, Ints& whole, std::vector<double>& real) {
  if (json.is_array()) {
    for (const Json& item : json) flatten(item, whole, real);
    return;
  }
  real.push_back(json.is_string() ? std::stod(json.get<std::string>())
                                  : (json.is_boolean() ? json.get<int>() : json.get<double>()));
  whole.push_back(json.is_number_integer() ? json.get<int64_t>() : static_cast<int64_t>(real.back() != 0));
}

RunValue literal(ElemType elem, const std::string& text) {
  const Json json = Json::parse(
      absl::StrReplaceAll(text, {{"NaN", R"("nan")"}, {"-Infinity", R"("-inf")"}, {"Infinity", R"("inf")"}}));
  Ints dims;
  for (const Json* level = &json; level != nullptr && level->is_array();
       level = level->empty() ? nullptr : &level->front())
    dims.push_back(std::ssize(*level));
  Ints whole;
  std::vector<double> real;
  flatten(json, whole, real);
  return {.tensor = is_float(elem) ? Tensor::from_doubles(elem, dims, real) : Tensor::from_ints(elem, dims, whole)};
}

RunValue made_up(const Value& input, const Settings& sizes, std::mt19937& random) {
  Ints dims;
  for (const Dim dim : input.shape()) {
    const auto named = sizes.find(sizes.contains(to_string(dim)) ? to_string(dim) : cat(input.name, ':', dims.size()));
    dims.push_back(dim.is_constant() ? dim.value() : (named != sizes.end() ? std::stoll(named->second) : 2));
  }
  std::vector<double> values(static_cast<size_t>(checked_count(dims).value()));
  for (double& value : values) {
    const auto whole = static_cast<double>(input.elem() == ElemType::kBool ? random() % 2 : 1 + random() % 4);
    value = is_float(input.elem()) ? std::normal_distribution()(random) : whole;
  }
  return {.tensor = Tensor::from_doubles(input.elem(), dims, values)};
}

}  // namespace

TextCase::TextCase(const std::string& path) : model_(read_model(path)) {
  static const std::set<std::string> kKeys{"absent",  "check",     "dims",      "expect",     "feed",
                                           "flags",   "max-bytes", "max-nodes", "may-refuse", "rule",
                                           "runtime", "says",      "target",    "unchanged",  "why"};
  for (const std::string& line : split(read_file(path), '\n')) {
    if (!line.starts_with("# ")) break;
    const auto entry =
        header_.insert(std::pair<std::string, std::string>(absl::StrSplit(line.substr(2), absl::MaxSplits(": ", 1))));
    INFO(line);
    REQUIRE(kKeys.contains(entry->first));
  }
  infer_shapes(*model_);
}

std::vector<std::string> TextCase::lines(const std::string& key) const {
  std::vector<std::string> found;
  for (auto [entry, end] = header_.equal_range(key); entry != end; ++entry) found.push_back(entry->second);
  return found;
}

std::vector<std::string> TextCase::words(const std::string& key) const {
  return absl::StrSplit(join(lines(key), " "), absl::ByAnyChar(key == "absent" ? ", " : " "), absl::SkipEmpty());
}

std::string TextCase::profile() const {
  std::vector<std::string> keys;
  for (const std::string& op : words("absent")) keys.push_back(cat("ops.\"", op, "\".absent = true"));
  for (const std::string& line : lines("target")) keys.push_back(line);
  return join(keys, "\n");
}

std::vector<Feed> TextCase::feeds() const {
  if (!has("dims") && !has("feed")) return {};
  std::vector<Feed> feeds;
  std::mt19937 random;  // NOLINT(cert-msc32-c,cert-msc51-cpp,bugprone-random-generator-seed): the same on every run
  for (const std::string& binding : has("dims") ? split(join(lines("dims"), ";"), ';') : std::vector<std::string>{""}) {
    for (const std::string& line : has("feed") ? lines("feed") : std::vector<std::string>{""}) {
      const Settings given = settings_in(line, ';');
      Feed& feed = feeds.emplace_back();
      for (const Value* input : model_->graph.inputs()) {
        if (given.contains(input->name)) {
          feed[input->name] = literal(input->elem(), given.at(input->name));
        } else if (!input->data) {
          feed[input->name] = made_up(*input, settings_in(binding, ','), random);
        }
      }
    }
  }
  return feeds;
}

std::vector<std::vector<RunValue>> TextCase::expected_outputs() const {
  std::vector<std::vector<RunValue>> runs;
  for (const std::string& line : lines("expect")) {
    std::vector<RunValue>& outputs = runs.emplace_back();
    for (const Value* output : model_->graph.outputs())
      outputs.push_back(literal(output->elem(), settings_in(line, ';').at(output->name)));
  }
  return runs;
}

}  // namespace tensoropt::test
