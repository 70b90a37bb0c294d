#include "cmd/inspect/inspection.h"
#include "cmd/output/dims_json.h"
#include "passes/target/finding.h"

namespace tensoropt {
namespace {

template <typename Figure>
Json number_or_expression(const Figure& figure) {
  const std::optional<int64_t> number = figure.number();
  return number ? Json(*number) : Json(figure.expression());
}

Json typed_json(const std::string& name, const Type& type) {
  return {{"name", name},
          {"type", to_string(type)},
          {"element_type", to_string(type.elem)},
          {"shape", dims_json(type.shape)}};
}

Json node_json(const Node& node) { return {{"op", qualified_op(node)}, {"node", finding_name(node)}}; }

Json storage_json(const Storage& storage) { return {{"parameters", storage.parameters}, {"bytes", storage.bytes}}; }

template <typename Items, typename Convert>
Json list_json(const Items& items, Convert convert) {
  Json list = Json::array();
  for (const auto& item : items) list.push_back(convert(item));
  return list;
}

Json with(Json object, const Json& more) {
  object.update(more);
  return object;
}

}  // namespace

std::string inspection_json(const Inspection& inspection) {
  const auto input_json = [](const Value* value) {
    return with(typed_json(value->name, value->type), {{"has_default", value->data || value->sparse_data}});
  };
  const auto output_json = [](const Value* value) { return typed_json(value->name, value->type); };
  const auto weight_json = [](const Weight& weight) {
    return with(typed_json(weight.name, weight.type), storage_json(weight.storage));
  };
  const auto cost_json = [](const Work::OfNode& each) {
    return with(node_json(*each.node), {{"macs", number_or_expression(each.multiply_adds)}});
  };
  const auto mention = [](const Node* node) { return node_json(*node); };
  Json json{{"format", 1},
            {"model", inspection.path},
            {"ir_version", inspection.ir_version},
            {"opsets", Json::object()},
            {"metadata", inspection.metadata},
            {"inputs", list_json(inspection.inputs, input_json)},
            {"outputs", list_json(inspection.outputs, output_json)},
            {"nodes", inspection.nodes},
            {"functions", inspection.functions},
            {"operators", Json::object()},
            {"parameters", inspection.storage.parameters},
            {"bytes", inspection.storage.bytes},
            {"types", Json::object()},
            {"macs", number_or_expression(inspection.work.total())},
            {"macs_by_operator", Json::object()},
            {"uncounted", list_json(inspection.work.uncounted, mention)},
            {"loops_counted_once", list_json(inspection.work.open_loops, mention)},
            {"peak_activation_bytes", number_or_expression(inspection.peak)},
            {"peak_at", inspection.peak.node != nullptr ? node_json(*inspection.peak.node) : Json()},
            {"unsized_values", inspection.peak.unsized_values},
            {"largest_weights", list_json(inspection.largest_weights, weight_json)},
            {"costliest_nodes", list_json(inspection.costliest_nodes, cost_json)}};
  for (const OpsetImport& opset : inspection.opsets) json["opsets"][canonical_domain(opset.domain)] = opset.version;
  for (const auto& [op, count] : inspection.operators) json["operators"][op] = count;
  for (const auto& [type, storage] : inspection.storage_by_type) json["types"][type] = storage_json(storage);
  for (const auto& [op, amount] : inspection.work_by_operator)
    json["macs_by_operator"][op] = number_or_expression(amount);
  return render_json(json);
}

}  // namespace tensoropt
