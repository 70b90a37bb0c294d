#include "tests/helpers/files.h"

#include <filesystem>
#include <set>

#include "ir/onnx/read.h"
#include "ir/onnx/text_format.h"
#include "support/errors.h"
#include "support/text.h"
#include "tests/helpers/rewriting.h"

namespace tensoropt::test {

bool contains(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

std::string names_in(const std::string& folder) {
  std::set<std::string> names;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) names.insert(entry.path().filename());
  return join(names, " ");
}

Ran run_script(const TempFolder& folder, const std::string& script) {
  return run_command(
      {"bash", "-c", "cd \"$1\"; tensoropt() { \"$0\" \"$@\"; }; " + script, program_path(), folder.path()});
}

std::string write_graph(const TempFolder& folder, std::string_view name, std::string_view graph) {
  return folder.write(name, at_opset(18, graph));
}

std::string write_external_model(const TempFolder& folder, const std::string& name, const std::string& data_name,
                                 std::string_view op, float value) {
  std::vector<float> data(2048, -1);
  data.resize(4096, value);
  folder.write(std::filesystem::path(name).replace_filename(data_name).string(),
               {reinterpret_cast<const char*>(data.data()), data.size() * sizeof(float)});
  const auto weight = [&](std::string_view weight_name, int offset) {
    return cat("float[2048] ", weight_name, R"( = ["location": ")", data_name, R"(", "offset": ")", offset, "\"]");
  };
  return folder.write(name, text_to_binary(at_opset(18, cat("g (float[N] x) => (float[2048] y) <", weight("unread", 0),
                                                            ", ", weight("w", 8192), "> { y = ", op, "(x, w) }"))));
}

std::string op_and_weight(const std::string& path) {
  try {
    const auto model = read_model(path);
    const Node& node = *model->graph.output(0).producer();
    return cat(node.op_type, ' ', static_cast<int>(node.input(1).data->uniform_value().value_or(0)));
  } catch (const InputError& error) {
    return error.what();
  }
}

}  // namespace tensoropt::test
