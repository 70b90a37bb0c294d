#include "tests/helpers/shape_witness.h"

#include <cmath>
#include <unordered_map>

#include "ir/dim/syntax.h"
#include "ir/onnx/decode.h"
#include "ir/onnx/encode.h"
#include "ir/shapes/inference.h"
#include "support/errors.h"
#include "support/text.h"

namespace tensoropt::test {
namespace {

Session showing_everything(const std::string& bytes) {
  const auto model = decode_model(Blob(bytes));
  Graph& graph = model->graph;
  for (const Node& node : graph.nodes()) {
    for (Value* value : node.outputs()) {
      if (value != nullptr && !value->is_output() && node.op != Op::Constant) graph.add_output(*value, {});
    }
  }
  return Session::from_bytes(bytes_of(*model));
}

// A symbol gets its size where it is first seen, and must keep it.
class Claims {
 public:
  explicit Claims(const DimPool& pool) : pool_(pool) {}

  bool hold(const Type& type, const RunValue& actual) {
    if (type.kind == TypeKind::kUnknown || type.kind == TypeKind::kOptional || type.kind == TypeKind::kMap) return true;
    if (type.kind != actual.kind) return false;
    for (const RunValue& member : actual.members) {
      if (type.member && !hold(*type.member, member)) return false;
    }
    if (!type.is_tensor()) return true;
    if (type.elem != ElemType::kUndefined && type.elem != actual.tensor.elem) return false;
    if (type.shape && !std::ranges::equal(*type.shape, actual.tensor.dims, [&](Dim a, int64_t b) { return is(a, b); }))
      return false;
    return !type.elements || elements_hold(type, actual.tensor);
  }

  bool hold(const DeclaredType& declared, const Tensor& actual) {
    if (declared.kind != TypeKind::kTensor || !declared.shape) return true;
    return std::ranges::equal(*declared.shape, actual.dims, [&](const DeclaredDim& dim, int64_t size) {
      return dim.is_fixed() ? *dim.size == size : !dim.is_named() || could_be(read(*dim.name), size);
    });
  }

 private:
  Dim read(const std::string& text) const try {
    return parse_dim(text, [&](std::string_view name) { return pool_.find(name).value_or(Dim::unknown()); });
  } catch (const InputError&) {
    return Dim::unknown();
  }

  Dim evaluate(Dim dim) const {
    return substitute(dim, [&](Dim symbol) {
      const auto found = sizes_.find(&symbol.expr());
      return found == sizes_.end() ? Dim::unknown() : found->second;
    });
  }

  bool could_be(Dim dim, int64_t actual) const { return evaluate(dim).is_unknown() || evaluate(dim).is(actual); }

  bool is(Dim dim, int64_t actual) {
    for_each_symbol(dim, [&](Dim symbol) {
      if (symbol == dim) sizes_.emplace(&dim.expr(), actual);
    });
    const Range range = bounds(dim);
    return range.low <= actual && actual <= range.high && could_be(dim, actual) && could_be(resolve(dim), actual);
  }

  bool elements_hold(const Type& type, const Tensor& actual) {
    if (!is_float(actual.elem))
      return std::ranges::equal(*type.elements, actual.ints(), [&](Dim a, int64_t b) { return is(a, b); });
    const Dim denominator = evaluate(type.denominator);
    return std::ranges::equal(*type.elements, actual.doubles(), [&](Dim element, double number) {
      const Dim numerator = evaluate(element);
      if (!numerator.is_constant() || !denominator.is_constant()) return true;
      const double claimed = static_cast<double>(numerator.value()) / static_cast<double>(denominator.value());
      return std::abs(claimed - number) <= 1e-6 * std::abs(claimed);
    });
  }

  const DimPool& pool_;
  std::unordered_map<const Expr*, int64_t> sizes_;
};

std::string what_it_is(const RunValue& value) {
  if (value.kind != TypeKind::kTensor) return cat("a container of ", value.members.size());
  const Tensor& tensor = value.tensor;
  const bool is_short = is_number(tensor.elem) && tensor.count() <= 8;
  return cat(tensor.elem, '[', join(tensor.dims, ","), ']', is_short ? " = " + join(tensor.doubles(), ",") : "");
}

}  // namespace

std::string bytes_of(const Model& model) { return encode_model(model).to_string(); }

ShapeWitness::ShapeWitness(const std::string& bytes)
    : model_(decode_model(Blob(bytes))), session_(showing_everything(bytes)) {
  infer_shapes(*model_);
}

Feed ShapeWitness::run(const Feed& inputs) {
  Feed seen = inputs;
  std::vector<RunValue> results = session_.run(inputs);
  for (size_t i = 0; i < results.size(); ++i) seen[session_.output_names()[i]] = std::move(results[i]);
  return seen;
}

std::string ShapeWitness::false_claim(const Feed& seen) const {
  Claims claims(*model_->dims);
  std::string problem;
  for_each_value(model_->graph, [&](const Value& value) {
    const auto found = seen.find(value.name);
    if (found == seen.end() || !problem.empty()) return;
    const Node* node = value.producer();
    const auto report = [&](const std::string& claim) {
      problem = cat(node != nullptr ? node->op_type : "input", " '", value.name, "' ", claim, ", and is ",
                    what_it_is(found->second));
    };
    if (node != nullptr && node->cannot_run) return report("is said never to run");
    if (!claims.hold(value.type, found->second)) {
      return report(cat("is inferred as ", value.type,
                        value.type.elements ? cat(" = ", *value.type.elements, '/', value.type.denominator) : ""));
    }
    if (value.declared && value.declared->type && !claims.hold(*value.declared->type, found->second.tensor))
      report("is declared otherwise");
  });
  for (size_t i = 0; i < model_->graph.outputs().size() && problem.empty(); ++i) {
    const auto& declared = model_->graph.output_infos[i].type;
    const auto found = seen.find(model_->graph.output(i).name);
    if (declared && found != seen.end() && !claims.hold(*declared, found->second.tensor))
      problem = cat("output '", found->first, "' is declared otherwise, and is ", what_it_is(found->second));
  }
  return problem;
}

}  // namespace tensoropt::test
