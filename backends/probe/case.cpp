#include "backends/probe/case.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "ir/onnx/encode.h"
#include "ir/onnx/read.h"
#include "support/text.h"

namespace tensoropt::probe {
namespace {

int opset_for(const Case& sample) {
  constexpr int kWidelyRead = 17;
  return sample.opset > 0 ? sample.opset : std::max(kWidelyRead, schema_history("", name_of(sample.op)).front().since);
}

// Never 0, and with a period that divides no dim, so that elements in the wrong place show.
double made_up(const Argument& argument, size_t position) {
  const auto step = static_cast<int>(position * 37 % 101);
  if (argument.elem == ElemType::kBool) return step % 2;
  const bool is_unsigned = is_integer(argument.elem) && !is_signed_integer(argument.elem);
  const double sign = argument.is_positive || is_unsigned || step % 3 != 0 ? 1 : -1;
  if (is_integer(argument.elem)) return sign * (1 + step % 7);
  return argument.is_positive ? (8 + step) / 128.0 : sign * (8.5 + step) / 32;
}

Tensor make_tensor(const Argument& argument, const Ints& dims, size_t seed) {
  std::vector<double> values(static_cast<size_t>(*checked_count(dims)));
  for (size_t i = 0; i < values.size(); ++i)
    values[i] =
        argument.values.empty() ? made_up(argument, i + 13 * seed + 1) : argument.values[i % argument.values.size()];
  if (is_float(argument.elem)) return Tensor::from_doubles(argument.elem, dims, values);
  return Tensor::from_ints(argument.elem, dims, Ints(values.begin(), values.end()));
}

class Builder {
 public:
  BuiltCase build(const Case& sample) {
    std::vector<std::string> operands;
    for (const Argument& argument : sample.arguments) operands.push_back(add(argument));
    std::vector<std::string> results{"y"};
    if (sample.op == Op::Split || sample.op == Op::TopK) results.emplace_back("z");
    if (sample.op == Op::DynamicQuantizeLinear) results = {"y", "scale", "zero"};
    const std::string attributes = sample.attributes.empty() ? "" : cat('<', sample.attributes, '>');
    nodes_ += cat(join(results, ","), " = ", name_of(sample.op), attributes, '(', join(operands, ","), ")\n");
    // Backends know these two as a pair.
    if (sample.op == Op::QuantizeLinear) {
      nodes_ += cat("back = DequantizeLinear(y, ", operands[1], ',', operands[2], ")\n");
      results = {"back"};
    }
    if (sample.op == Op::DynamicQuantizeLinear) {
      nodes_ += "real = Cast<to = 1>(y) shift = Cast<to = 1>(zero) steps = Sub(real, shift) back = Mul(steps, scale)\n";
      results = {"back"};
    }
    // Some know a shape only while they load the model.
    if (sample.op == Op::Shape) {
      nodes_ += cat("same = Reshape(", operands[0], ", y)\n");
      results = {"same"};
    }
    // A model with no inputs would fail for that reason.
    if (inputs_.empty()) {
      const bool is_float_result =
          sample.schema().outputs[0].type_parameter == sample.schema().inputs[0].type_parameter &&
          sample.arguments[0].elem == ElemType::kFloat;
      if (!is_float_result) nodes_ += cat("real = Cast<to = 1>(", results[0], ")\n");
      nodes_ += cat("sum = Add(", add({.dims = {1, 1}}), ',', is_float_result ? results[0] : "real", ")\n");
      results = {"sum"};
    }
    return finish(opset_for(sample), results);
  }

 private:
  std::string add(const Argument& argument) {
    if (argument.source == Source::kOmitted) return "\"\"";
    const size_t number = count_++;
    std::string name = cat('x', number);
    if (argument.source == Source::kConstant) {
      constants_[name] = make_tensor(argument, argument.dims, number);
      return name;
    }
    if (argument.source == Source::kSized) {
      // The values, by way of a dim that is 2.
      Argument less = argument;
      less.source = Source::kConstant;
      for (double& value : less.values) value -= 2;
      const std::string holder = add({.dims = {2, 2}, .has_dynamic_dim = true});
      const std::string first = add({Source::kConstant, ElemType::kInt64, {}, {0}});
      nodes_ += cat("dims = Shape(", holder, ") size = Gather(dims, ", first, ")\n");
      nodes_ += cat(name, " = Add(size, ", add(less), ")\n");
      return name;
    }
    if (argument.source == Source::kFlattened) {
      const std::string row = add({.dims = {1, argument.dims[0]}});
      nodes_ += cat(name, " = Reshape(", row, ',', add({Source::kConstant, ElemType::kInt64, {1}, {-1}}), ")\n");
      return name;
    }
    const Ints dims = argument.source == Source::kInput ? argument.dims : Ints{3};
    Tensor& tensor = built_.inputs[name].tensor = make_tensor(argument, dims, number);
    std::string shape = join(dims, ",");
    if (argument.has_dynamic_dim) shape.replace(0, shape.find(','), "N");
    inputs_.push_back(cat(argument.elem, dims.empty() ? "" : cat('[', shape, ']'), ' ', name));
    if (argument.source == Source::kInput) return name;
    std::string scalar = cat('s', number);
    if (argument.source == Source::kGathered) {
      const std::string index = add({Source::kConstant, ElemType::kInt64, argument.dims, {1}});
      nodes_ += cat(scalar, " = Gather<axis = 0>(", name, ',', index, ")\n");
    } else {
      // The sum is the value that the argument asks for.
      tensor = Tensor::from_doubles(argument.elem, dims, std::array{tensor.doubles()[0], 0.25, -0.25});
      nodes_ += cat(scalar, " = ReduceSum<keepdims = ", argument.dims.size(), ">(", name, ")\n");
    }
    return scalar;
  }

  BuiltCase finish(int opset, const std::vector<std::string>& results) {
    // The constants get their data afterwards, as raw bytes, which is how exporters store them.
    std::vector<std::string> constants;
    for (const auto& [name, tensor] : constants_) constants.push_back(cat("float ", name, " = {0}"));
    built_.model =
        parse_model_text(cat("<ir_version: ", opset < 13 ? 6 : (opset < 19 ? 8 : 10), ", opset_import: [\"\" : ", opset,
                             "]> probe (", join(inputs_, ","), ") => (", join(results, ","), ") ",
                             constants.empty() ? "" : cat('<', join(constants, ","), '>'), " {", nodes_, '}'));
    Graph& graph = built_.model->graph;
    for (Value* value : graph.initializers()) value->data = std::make_shared<Tensor>(constants_.at(value->name));
    const auto outputs = Session::from_bytes(encode_model(*built_.model).to_string()).run(built_.inputs);
    for (size_t i = 0; i < outputs.size(); ++i) {
      const Tensor& tensor = outputs[i].tensor;
      graph.output_infos[i].type = declare(Type::tensor(tensor.elem, Shape(tensor.dims.begin(), tensor.dims.end())));
    }
    built_.outputs = outputs;
    return std::move(built_);
  }

  BuiltCase built_;
  std::vector<std::string> inputs_;
  std::map<std::string, Tensor> constants_;
  std::string nodes_;
  size_t count_ = 0;
};

}  // namespace

const Schema& Case::schema() const { return *find_schema("", name_of(op), opset_for(*this)); }

std::string Case::describe() const {
  constexpr std::array<std::string_view, 6> kSources{"",          "constant ",  "reduced ",
                                                     "gathered ", "flattened ", "from a dim "};
  std::vector<std::string> parts;
  for (const Argument& argument : arguments) {
    parts.push_back(argument.source == Source::kOmitted ? "none"
                                                        : cat(kSources.at(static_cast<size_t>(argument.source)),
                                                              argument.elem, '[', join(argument.dims, ","), ']'));
  }
  if (!attributes.empty()) parts.push_back(attributes);
  if (opset > 0) parts.push_back(cat("opset ", opset));
  return cat(name_of(op), '(', join(parts, ", "), ')');
}

BuiltCase build(const Case& sample) { return Builder().build(sample); }

}  // namespace tensoropt::probe
