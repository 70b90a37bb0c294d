// Run by the build: writes the table behind ir/schema.h from ONNX's registry and newer_schemas.def.
#include <onnx/defs/schema.h>

#include <algorithm>
#include <fstream>
#include <iostream>
#include <map>
#include <sstream>
#include <tuple>

namespace {

using Kind = onnx::AttributeProto::AttributeType;

// 0 for what is no tensor's element type.
uint32_t type_bit(const std::string& name) {
  if (name.starts_with("float6e")) return name == "float6e2m3" ? 1U << 27 : 1U << 28;
  std::string upper = name;
  std::ranges::transform(name, upper.begin(), [](unsigned char c) { return static_cast<char>(std::toupper(c)); });
  onnx::TensorProto::DataType code{};
  return onnx::TensorProto::DataType_Parse(upper, &code) ? 1U << code : 0;
}

uint32_t type_bits(const std::string& names) {
  std::istringstream words(names);
  uint32_t bits = 0;
  for (std::string name; words >> name;) bits |= type_bit(name);
  return bits;
}

struct Operand {
  std::string name;
  std::string parameter;
  onnx::OpSchema::FormalParameterOption arity = onnx::OpSchema::Single;
  uint32_t tensor_types = 0;
  bool takes_containers = false;
  bool homogeneous = true;
};

struct Attribute {
  Kind kind = onnx::AttributeProto::UNDEFINED;
  bool required = false;
  std::string fallback;
};

struct Signature {
  bool deprecated = false;
  std::vector<Operand> inputs;
  std::vector<Operand> outputs;
  std::map<std::string, Attribute> attributes;
  int min_inputs = 0;
  int min_outputs = 0;

  Signature& input(const std::string& name, const std::string& parameter, const std::string& types) {
    return add(inputs, min_inputs, {name, parameter, onnx::OpSchema::Single, type_bits(types)});
  }

  Signature& output(const std::string& name, const std::string& parameter, const std::string& types) {
    return add(outputs, min_outputs, {name, parameter, onnx::OpSchema::Single, type_bits(types)});
  }

  Signature& attribute(const std::string& name, Kind kind, const std::string& fallback = "") {
    attributes[name] = {kind, false, fallback};
    return *this;
  }

  Signature& required(const std::string& name, Kind kind) {
    attributes[name] = {kind, true};
    return *this;
  }

  Signature& widen(const std::string& parameter, const std::string& types) { return retype(parameter, ~0U, types); }
  Signature& restrict(const std::string& parameter, const std::string& types) { return retype(parameter, 0, types); }

 private:
  Signature& add(std::vector<Operand>& operands, int& least, Operand operand) {
    if (operand.name.ends_with('?')) {
      operand.name.pop_back();
      operand.arity = onnx::OpSchema::Optional;
    } else {
      ++least;
    }
    operands.push_back(std::move(operand));
    return *this;
  }

  Signature& retype(const std::string& parameter, uint32_t kept, const std::string& types) {
    for (auto* operands : {&inputs, &outputs}) {
      for (Operand& operand : *operands) {
        if (operand.parameter == parameter) operand.tensor_types = (operand.tensor_types & kept) | type_bits(types);
      }
    }
    return *this;
  }
};

// By domain, name and version.
using Table = std::map<std::tuple<std::string, std::string, int>, Signature>;

std::vector<Operand> operands_of(const std::vector<onnx::OpSchema::FormalParameter>& formals) {
  std::vector<Operand> operands;
  for (const auto& formal : formals) {
    Operand& operand = operands.emplace_back(Operand{formal.GetName(), formal.GetTypeStr(), formal.GetOption()});
    operand.homogeneous = formal.GetIsHomogeneous();
    for (const onnx::DataType type : formal.GetTypes()) {
      const bool is_tensor = type->starts_with("tensor(");
      operand.takes_containers |= !is_tensor;
      if (is_tensor) operand.tensor_types |= type_bit(type->substr(7, type->size() - 8));
    }
  }
  return operands;
}

std::string text_of(const onnx::AttributeProto& value) {
  std::ostringstream text;
  text.precision(std::numeric_limits<float>::max_digits10);
  if (value.has_i()) text << value.i();
  if (value.has_f()) text << value.f();
  text << value.s();
  for (const int64_t item : value.ints()) text << (text.view().empty() ? "" : ",") << item;
  for (const std::string& item : value.strings()) text << (text.view().empty() ? "" : ",") << item;
  return text.str();
}

Table registered_signatures() {
  Table table;
  for (const onnx::OpSchema& schema : onnx::OpSchemaRegistry::get_all_schemas_with_history()) {
    Signature& signature = table[{schema.domain(), schema.Name(), schema.SinceVersion()}];
    signature = {schema.Deprecated(), operands_of(schema.inputs()), operands_of(schema.outputs()), {},
                 schema.min_input(),  schema.min_output()};
    for (const auto& [name, attribute] : schema.attributes())
      signature.attributes[name] = {attribute.type, attribute.required, text_of(attribute.default_value)};
  }
  return table;
}

void add_newer_signatures(Table& table) {
  constexpr Kind kInt = onnx::AttributeProto::INT, kInts = onnx::AttributeProto::INTS,
                 kFloat = onnx::AttributeProto::FLOAT, kString = onnx::AttributeProto::STRING;
  const std::string kFloats = "float16 bfloat16 float double";
  const std::string kFloat6 = "float6e2m3 float6e3m2";
  const std::string kLateTypes = kFloat6 + " bfloat16 float8e4m3fn float8e4m3fnuz float8e5m2 float8e5m2fnuz " +
                                 "float8e8m0 float4e2m1 int4 uint4 int2 uint2";
  // The text of these versions states a default that their schemas leave out.
  table.at({"", "Concat", 1}).attribute("axis", kInt, "1");
  table.at({"", "Split", 1}).attribute("axis", kInt, "0");
  const auto define = [&](const char* name, int version) -> Signature& { return table[{"", name, version}] = {}; };
  const auto revise = [&](const char* name, int version) -> Signature& {
    const Signature previous = std::prev(table.lower_bound({"", name, version}))->second;
    return define(name, version) = previous;
  };
#include "ir/onnx/newer_schemas.def"
}

// Declares an array, and returns the expression for a span over it.
std::string declare_array(std::ostream& out, const std::string& type, const std::string& items) {
  static int count = 0;
  if (items.empty()) return "{}";
  const std::string name = "kArray" + std::to_string(count++);
  out << "constexpr " << type << ' ' << name << "[] = {" << items << "};\n";
  return name;
}

std::string declare_operands(std::ostream& out, const std::vector<Operand>& operands) {
  std::ostringstream items;
  for (const Operand& operand : operands) {
    items << std::boolalpha << "{\"" << operand.name << "\", \"" << operand.parameter << "\", OperandSchema::Arity("
          << static_cast<int>(operand.arity) << "), " << operand.tensor_types << "U, " << operand.takes_containers
          << ", " << operand.homogeneous << "}, ";
  }
  return declare_array(out, "OperandSchema", items.str());
}

std::string declare_attributes(std::ostream& out, const Signature& signature) {
  std::ostringstream items;
  for (const auto& [name, attribute] : signature.attributes) {
    items << std::boolalpha << "{\"" << name << "\", AttrKind(" << attribute.kind << "), " << attribute.required
          << ", \"" << attribute.fallback << "\"}, ";
  }
  return declare_array(out, "AttributeSchema", items.str());
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) throw std::invalid_argument("usage: generate_schemas OUTPUT.cpp");
  Table signatures = registered_signatures();
  add_newer_signatures(signatures);
  std::ofstream out(argv[1]);
  out << "#include \"ir/schema.h\"\nnamespace tensoropt {\nnamespace {\n";
  std::ostringstream rows;
  for (const auto& [key, signature] : signatures) {
    const auto& [domain, name, since] = key;
    rows << std::boolalpha << "{\"" << domain << "\", \"" << name << "\", " << since << ", " << signature.deprecated
         << ", " << declare_operands(out, signature.inputs) << ", " << declare_operands(out, signature.outputs) << ", "
         << declare_attributes(out, signature) << ", " << signature.min_inputs << ", " << signature.min_outputs
         << "},\n";
  }
  const std::string table = declare_array(out, "Schema", rows.str());
  out << "}\nstd::span<const Schema> all_schemas() { return " << table << "; }\n}\n";
  return out.flush() ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
