// Run by the build: writes the table behind ir/schema.h from ONNX's registry.
#include <onnx/defs/schema.h>

#include <algorithm>
#include <fstream>
#include <iostream>
#include <sstream>

namespace {

// Declares an array, and returns the expression for a span over it.
std::string declare_array(std::ostream& out, const std::string& type, const std::string& items) {
  static int count = 0;
  if (items.empty()) return "{}";
  const std::string name = "kArray" + std::to_string(count++);
  out << "constexpr " << type << ' ' << name << "[] = {" << items << "};\n";
  return name;
}

std::string declare_operands(std::ostream& out, const std::vector<onnx::OpSchema::FormalParameter>& operands) {
  std::ostringstream items;
  for (const auto& operand : operands) {
    uint32_t tensor_types = 0;
    bool containers = false;
    for (const onnx::DataType type : operand.GetTypes()) {
      containers |= !type->starts_with("tensor(");
      for (int code = 1; code <= onnx::TensorProto::DataType_MAX; ++code) {
        std::string name(onnx::TensorProto::DataType_Name(code));
        std::ranges::transform(name, name.begin(), [](unsigned char c) { return static_cast<char>(std::tolower(c)); });
        if (*type == "tensor(" + name + ")") tensor_types |= 1U << code;
      }
    }
    items << std::boolalpha << "{\"" << operand.GetName() << "\", \"" << operand.GetTypeStr()
          << "\", OperandSchema::Arity(" << static_cast<int>(operand.GetOption()) << "), " << tensor_types << "U, "
          << containers << ", " << operand.GetIsHomogeneous() << "}, ";
  }
  return declare_array(out, "OperandSchema", items.str());
}

std::string declare_attributes(std::ostream& out, const onnx::OpSchema& schema) {
  const std::map<std::string, onnx::OpSchema::Attribute> sorted(schema.attributes().begin(), schema.attributes().end());
  std::ostringstream items;
  for (const auto& [name, attribute] : sorted) {
    items << std::boolalpha << "{\"" << name << "\", AttrKind(" << attribute.type << "), " << attribute.required
          << "}, ";
  }
  return declare_array(out, "AttributeSchema", items.str());
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) throw std::invalid_argument("usage: generate_schemas OUTPUT.cpp");
  std::vector<onnx::OpSchema> schemas = onnx::OpSchemaRegistry::get_all_schemas_with_history();
  std::ranges::sort(schemas, {}, [](const onnx::OpSchema& schema) {
    return std::tuple(schema.domain(), schema.Name(), schema.SinceVersion());
  });
  std::ofstream out(argv[1]);
  out << "#include \"ir/schema.h\"\nnamespace tensoropt {\nnamespace {\n";
  std::ostringstream rows;
  for (const onnx::OpSchema& schema : schemas) {
    rows << std::boolalpha << "{\"" << schema.domain() << "\", \"" << schema.Name() << "\", " << schema.SinceVersion()
         << ", " << schema.Deprecated() << ", " << declare_operands(out, schema.inputs()) << ", "
         << declare_operands(out, schema.outputs()) << ", " << declare_attributes(out, schema) << ", "
         << schema.min_input() << ", " << schema.min_output() << "},\n";
  }
  const std::string table = declare_array(out, "Schema", rows.str());
  out << "}\nstd::span<const Schema> all_schemas() { return " << table << "; }\n}\n";
  return out.flush() ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
