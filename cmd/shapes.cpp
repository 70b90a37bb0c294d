#include "cmd/commands.h"
#include "cmd/options/model_flags.h"
#include "cmd/output/console.h"
#include "cmd/output/dims_json.h"
#include "cmd/output/table.h"
#include "ir/onnx/read.h"
#include "ir/shapes/lost_shapes.h"
#include "passes/pipeline.h"
#include "support/errors.h"
#include "support/text.h"

namespace tensoropt {
namespace {

struct Row {
  const Value* value;
  std::string scope;  // empty for the main graph
  std::string loss;
};

std::string source_of(const Value& value) {
  if (value.producer() != nullptr) return value.producer()->op_type;
  return value.is_input ? "input" : "initializer";
}

std::vector<Row> list_values(Model& model) {
  std::vector<Row> rows;
  for_each_graph(model, [&](Graph& graph) {
    const std::string scope =
        graph.function != nullptr ? graph.function->name : (graph.parent() != nullptr ? graph.name : "");
    for_each_value(graph, [&](Value& value) {
      value.type = map_dims(value.type, resolve);
      rows.push_back({&value, scope, why_shape_is_lost(value)});
    });
  });
  return rows;
}

Json row_json(const Row& row) {
  const Value& value = *row.value;
  Json json{{"name", value.name},
            {"scope", row.scope},
            {"op", source_of(value)},
            {"type", to_string(value.type)},
            {"element_type", to_string(value.elem())},
            {"shape", dims_json(value.type.shape)},
            {"resolved", is_resolved(value)}};
  if (value.type.elements && !is_float(value.elem())) json["elements"] = dims_json(value.type.elements);
  if (!row.loss.empty()) json["lost"] = row.loss;
  return json;
}

std::string shapes_json(const std::vector<Row>& rows, const Row* first_loss) {
  Json json{
      {"format", 1}, {"first_lost", first_loss != nullptr ? row_json(*first_loss) : Json()}, {"values", Json::array()}};
  for (const Row& row : rows) json["values"].push_back(row_json(row));
  return render_json(json);
}

std::string shapes_text(const std::vector<Row>& rows, const Row* first_loss) {
  Table table{{{"value"}, {"from"}, {"type"}, {"note"}}};
  size_t tensors = 0;
  size_t resolved = 0;
  for (const Row& row : rows) {
    const Value& value = *row.value;
    const bool has_elements = value.type.elements && !is_float(value.elem());
    const Cell note = row.loss.empty() ? Cell(has_elements ? "= " + to_string(*value.type.elements) : "", Tone::kFaint)
                                       : Cell("lost here: " + row.loss, Tone::kWarning);
    table.rows.push_back({row.scope.empty() ? value.name : cat(row.scope, ": ", value.name), source_of(value),
                          to_string(value.type), note});
    tensors += value.type.is_tensor() || value.type.kind == TypeKind::kUnknown ? 1 : 0;
    resolved += is_resolved(value) ? 1 : 0;
  }
  std::string text = render_text(table) + cat('\n', resolved, " of ", tensors, " shapes are known in full.\n");
  if (first_loss == nullptr) return text;
  const Node* node = first_loss->value->producer();
  return text + cat("The first is lost at ", node != nullptr ? describe(*node) : quote(first_loss->value->name), ": ",
                    printable(first_loss->loss), ".\n");
}

}  // namespace

int run_shapes(CommandLine& command_line) {
  std::string path;
  std::string format = "table";
  ModelFlags flags;
  command_line.positional("MODEL", path, "The model to look at");
  command_line.choice("--format", format, {"table", "json"}, "How the shapes are printed").per_command();
  command_line.allow_config_file();
  flags.add_interface_flags(command_line);
  command_line.footer("Example:\n  tensoropt shapes model.onnx --dim batch=1 --assume 'seq>=1'");
  if (!command_line.parse()) return kExitDone;

  const auto model = read_model(path);
  try {
    analyze(*model, flags.options());
  } catch (const InputError& error) {
    throw InputError(cat(printable(path), ": ", error.what()));
  }
  log_warnings(model->warnings);
  const std::vector<Row> rows = list_values(*model);
  const auto found = std::ranges::find_if(rows, [](const Row& row) { return !row.loss.empty(); });
  const Row* first_loss = found == rows.end() ? nullptr : &*found;
  print_result(format == "json" ? shapes_json(rows, first_loss) : shapes_text(rows, first_loss));
  return kExitDone;
}

}  // namespace tensoropt
