// Matrix products and other linear transforms.
#include <algorithm>

#include "ir/shapes/rules.h"
#include "support/text.h"

namespace tensoropt {
namespace {

// From opset 29 the first operand may have any rank.
void infer_stacked_gemm(ShapeContext& context) {
  if (context.shape(0) == nullptr || context.shape(0)->empty()) return;
  Shape result = *context.shape(0);
  if (result.size() > 1 && context.node().int_attr("transA", 0) != 0)
    std::swap(result.back(), result[result.size() - 2]);
  const int64_t flip_b = context.node().int_attr("transB", 0) != 0 ? 1 : 0;
  context.require_equal(result.back(), context.dim(1, flip_b));
  result.back() = context.dim(1, 1 - flip_b);
  context.set_shape(std::move(result));
}

void infer_grouped_matmul(ShapeContext& context) {
  context.set_shape(
      Shape{context.dim(0, 0), context.dim(2, 1), context.dim(1, context.node().int_attr("transB", 0) != 0 ? 1 : 2)});
}

void infer_gemm(ShapeContext& context) {
  if (context.node().version() >= 29 && (context.shape(0) == nullptr || context.shape(0)->size() != 2))
    return infer_stacked_gemm(context);
  for (const size_t input : {0U, 1U}) {
    // ONNX Runtime also takes vectors, and the oldest exports higher ranks.
    if (context.shape(input) != nullptr && context.shape(input)->size() != 2) return context.set_rank(2);
  }
  const int64_t flip_a = context.node().int_attr("transA", 0) != 0 ? 1 : 0;
  const int64_t flip_b = context.node().int_attr("transB", 0) != 0 ? 1 : 0;
  context.require_equal(context.dim(0, 1 - flip_a), context.dim(1, flip_b));
  Shape result{context.dim(0, flip_a), context.dim(1, 1 - flip_b)};
  // The addend can stretch only where it is 1. Before opset 7 it lined up in other ways.
  const Shape* addend = context.shape(2);
  for (size_t axis = 0; addend != nullptr && addend->size() <= 2 && context.node().version() >= 7 && axis < 2; ++axis) {
    const Dim size = aligned_dim(*addend, axis, 2);
    if (proven_different(size, 1) && !proven_different(size, result[axis]))
      result[axis] = context.require_equal(result[axis], size);
  }
  context.set_shape(std::move(result));
}

void infer_dft(ShapeContext& context) {
  const Node& node = context.node();
  if (context.shape(0) == nullptr || context.shape(0)->size() < 2) return;
  Shape result = *context.shape(0);
  const Dim listed = context.has(2) ? context.scalar_operand(2) : node.int_attr("axis", node.version() < 20 ? 1 : -2);
  const auto axis = listed.is_constant() ? normalize_axis(listed.value(), result.size()) : std::nullopt;
  const bool one_sided = node.int_attr("onesided", 0) != 0;
  // ONNX and its runtime disagree on the shape of a one-sided inverse.
  if (!axis || (one_sided && node.int_attr("inverse", 0) != 0)) return context.set_rank(result.size());
  const Dim length = context.has(1) ? context.scalar_operand(1) : result[*axis];
  result[*axis] = one_sided ? floor_div(length, 2) + 1 : length;
  result.back() = 2;
  context.set_shape(std::move(result));
}

// ONNX's own rule has the wrong default for onesided.
void infer_stft(ShapeContext& context) {
  const Dim length = context.has(2) ? context.dim(2, 0) : context.scalar_operand(3);
  const Dim room = context.dim(0, 1) - length;
  const Dim frames = proven_at_least(room, 0) ? floor_div(room, context.scalar_operand(1)) + 1 : Dim::unknown();
  // Its checker would object to the true number of bins, too, so that is stated only where the attribute is.
  const int64_t one_sided = context.node().int_attr("onesided", -1);
  const Dim bins = one_sided == 0 ? length : (one_sided == 1 ? floor_div(length, 2) + 1 : Dim::unknown());
  context.set_shape(Shape{context.dim(0, 0), frames, bins, 2});
}

class EinsumShapes {
 public:
  explicit EinsumShapes(const ShapeContext& context) : context_(context) {}

  bool add_operand(const std::string& term, const Shape* shape) {
    const size_t dots = term.find("...");
    const size_t letters = term.size() - (dots == std::string::npos ? 0 : 3);
    if (shape == nullptr || shape->size() < letters || (dots == std::string::npos && shape->size() != letters))
      return false;
    size_t axis = 0;
    for (size_t i = 0; i < term.size(); ++i) {
      if (i == dots) {
        batch_ = context_.broadcast_shapes(batch_, std::span(*shape).subspan(axis, shape->size() - letters));
        axis += shape->size() - letters;
        i += 2;
        continue;
      }
      // Runtimes stretch a labelled dim of 1, too.
      auto& [size, count] = labels_.try_emplace(term[i], 1, 0).first->second;
      size = broadcast(size, (*shape)[axis++]);
      ++count;
    }
    return true;
  }

  std::string implicit_output() const {
    std::string term = "...";
    for (const auto& [label, seen] : labels_) {
      if (seen.second == 1) term += label;
    }
    return term;
  }

  std::optional<Shape> output(const std::string& term) const {
    Shape result;
    for (size_t i = 0; i < term.size(); ++i) {
      if (term.compare(i, 3, "...") == 0) {
        result.insert(result.end(), batch_.begin(), batch_.end());
        i += 2;
      } else if (labels_.contains(term[i])) {
        result.push_back(labels_.at(term[i]).first);
      } else {
        return std::nullopt;
      }
    }
    return result;
  }

 private:
  const ShapeContext& context_;
  Shape batch_;
  std::map<char, std::pair<Dim, int>> labels_;
};

void infer_einsum(ShapeContext& context) {
  std::string equation(context.node().string_attr("equation", ""));
  std::erase(equation, ' ');
  const size_t arrow = equation.find("->");
  const std::vector<std::string> terms = split(equation.substr(0, arrow), ',');
  if (terms.size() != context.input_count()) return;
  EinsumShapes shapes(context);
  for (size_t i = 0; i < terms.size(); ++i) {
    if (!shapes.add_operand(terms[i], context.shape(i))) return;
  }
  context.set_shape(shapes.output(arrow == std::string::npos ? shapes.implicit_output() : equation.substr(arrow + 2)));
}

}  // namespace

std::optional<Shape> matmul_shape(const ShapeContext& context, const Shape* a, const Shape* b) {
  if (a == nullptr || b == nullptr) return std::nullopt;
  if (a->empty() || b->empty()) context.fail("a matrix product cannot take a scalar");
  context.require_equal(a->back(), (*b)[b->size() == 1 ? 0 : b->size() - 2]);
  const auto batch = [](const Shape& shape) { return std::span(shape).first(std::max<size_t>(shape.size(), 2) - 2); };
  Shape result = context.broadcast_shapes(batch(*a), batch(*b));
  if (a->size() > 1) result.push_back((*a)[a->size() - 2]);
  if (b->size() > 1) result.push_back(b->back());
  return result;
}

void add_matrix_rules(ShapeRules& rules) {
  rules.add({Op::MatMul, Op::MatMulInteger}, [](ShapeContext& context) {
    context.set_shape(matmul_shape(context, context.shape(0), context.shape(1)));
  });
  rules.add({Op::Gemm}, infer_gemm);
  rules.add({Op::GroupedMatMul}, infer_grouped_matmul);
  rules.add({Op::Einsum}, infer_einsum);
  rules.add({Op::DFT}, infer_dft);
  rules.add({Op::STFT}, infer_stft);
}

}  // namespace tensoropt
