#include "passes/simplify/dim_sources.h"

#include <algorithm>

#include "ir/node_queries.h"
#include "passes/rewrite/rewriter.h"
#include "support/hash.h"

namespace tensoropt {
namespace {

using PieceKind = DimSources::Piece::Kind;
constexpr int64_t kShapeHasRange = 15;

uint64_t elements_hash(std::span<const Dim> elements, size_t rank) {
  uint64_t hash = rank;
  for (const Dim element : elements) hash = hash_combine(hash, element.hash());
  return hash;
}

bool is_alive(const Value& value) { return value.producer() == nullptr || !value.producer()->is_erased(); }

bool is_whole_shape(const DimSources::Piece& piece) { return piece.numbers == axis_range(0, piece.source->rank()); }

bool is_contiguous(const Ints& positions) {
  return positions == axis_range(static_cast<size_t>(positions.front()), static_cast<size_t>(positions.back()) + 1);
}

}  // namespace

std::optional<std::vector<Dim>> known_elements(const Value& value) {
  if (!value.type.elements || is_float(value.elem()) || std::ranges::any_of(*value.type.elements, &Dim::is_unknown))
    return std::nullopt;
  std::vector<Dim> elements = *value.type.elements;
  std::ranges::transform(elements, elements.begin(), resolve);
  return elements;
}

void DimSources::add(Value& value) {
  if (!value.has_shape() || value.constant() != nullptr || is_narrow(value.elem())) return;
  for (size_t axis = 0; axis < value.rank(); ++axis) {
    const Dim dim = resolve(value.shape()[axis]);
    if (dim.is_symbolic() && find_axis(dim) == nullptr) axes_.add(dim.hash(), {&value, axis});
  }
  if (std::ranges::any_of(value.shape(), &Dim::is_symbolic) && find_tensor(value.shape()) == nullptr)
    tensors_.add(elements_hash(value.shape(), 1), &value);
  if (const auto elements = known_elements(value)) values_.add(elements_hash(*elements, value.rank()), &value);
}

void DimSources::forget_after(Mark mark) {
  values_.forget_after(mark.values);
  axes_.forget_after(mark.axes);
  tensors_.forget_after(mark.tensors);
}

Value* DimSources::find_twin(const Value& value) const {
  const auto elements = known_elements(value);
  Value* const* found = values_.find(elements_hash(*elements, value.rank()), [&](const Value* earlier) {
    return is_alive(*earlier) && earlier->elem() == value.elem() && earlier->shape() == value.shape() &&
           known_elements(*earlier) == elements;
  });
  return found != nullptr ? *found : nullptr;
}

Value* DimSources::find_tensor(std::span<const Dim> shape) const {
  Value* const* found = tensors_.find(elements_hash(shape, 1), [&](const Value* earlier) {
    return is_alive(*earlier) && std::ranges::equal(earlier->shape(), shape);
  });
  return found != nullptr ? *found : nullptr;
}

Value* DimSources::find_value(std::span<const Dim> elements, bool is_scalar) const {
  const size_t rank = is_scalar ? 0 : 1;
  Value* const* found = values_.find(elements_hash(elements, rank), [&](const Value* earlier) {
    return is_alive(*earlier) && earlier->elem() == ElemType::kInt64 && earlier->rank() == rank &&
           std::ranges::equal(*known_elements(*earlier), elements);
  });
  return found != nullptr ? *found : nullptr;
}

const DimSources::Axis* DimSources::find_axis(Dim dim) const {
  return axes_.find(dim.hash(), [&](const Axis& known) {
    return is_alive(*known.tensor) && resolve(known.tensor->shape()[known.axis]) == dim;
  });
}

Value* DimSources::find_shape_of(const Value& tensor) const {
  Shape dims = tensor.shape();
  std::ranges::transform(dims, dims.begin(), resolve);
  return find_value(dims, false);
}

int DimSources::cost_of(const Piece& piece, bool is_scalar, int64_t opset) const {
  if (piece.kind != PieceKind::kFromShape)
    return piece.kind == PieceKind::kConstant || piece.kind == PieceKind::kAsItIs ? 0 : 1;
  const bool direct =
      !is_scalar && (is_whole_shape(piece) || (opset >= kShapeHasRange && is_contiguous(piece.numbers)));
  return direct || find_shape_of(*piece.source) != nullptr ? 1 : 2;
}

std::optional<DimSources::Piece> DimSources::longest_piece(std::span<const Dim> elements, int64_t opset) const {
  Ints constants;
  while (constants.size() < elements.size() && elements[constants.size()].is_constant())
    constants.push_back(elements[constants.size()].value());
  if (!constants.empty()) return Piece{PieceKind::kConstant, nullptr, constants};
  std::optional<Piece> at_hand;
  for (size_t length = elements.size(); length > 0 && !at_hand; --length) {
    if (Value* known = find_value(elements.first(length), false))
      at_hand = Piece{PieceKind::kAsItIs, known, axis_range(0, length)};
  }
  std::optional<Piece> from_shape;
  if (const Axis* first = find_axis(elements[0])) {
    from_shape = Piece{PieceKind::kFromShape, first->tensor, {static_cast<int64_t>(first->axis)}};
    // A constant that follows is free, unless it completes the vector without a Concat.
    const Shape& shape = first->tensor->shape();
    Ints positions;
    for (const Dim element : elements) {
      const size_t next = positions.empty() ? first->axis : static_cast<size_t>(positions.back()) + 1;
      const auto equal = [&](Dim dim) { return resolve(dim) == element; };
      const auto found = next < shape.size() && equal(shape[next]) ? shape.begin() + static_cast<ptrdiff_t>(next)
                                                                   : std::ranges::find_if(shape, equal);
      if (found == shape.end()) break;
      positions.push_back(found - shape.begin());
    }
    while (positions.size() < elements.size() && elements[positions.size() - 1].is_constant()) positions.pop_back();
    from_shape->numbers = positions;
    if (at_hand ? positions.size() > at_hand->numbers.size()
                : positions.size() > 1 || cost_of(*from_shape, false, opset) == 1)
      return from_shape;
  }
  if (at_hand) return at_hand;
  if (Value* scalar = find_value(elements.first(1), true)) return Piece{PieceKind::kFromScalar, scalar, {0}};
  return from_shape;
}

std::optional<DimSources::Plan> DimSources::plan(const std::vector<Dim>& elements, bool is_scalar,
                                                 int64_t opset) const {
  Plan plan{.is_scalar = is_scalar};
  if (is_scalar) {
    const Axis* axis = find_axis(elements[0]);
    if (axis != nullptr) plan.pieces = {{PieceKind::kFromShape, axis->tensor, {static_cast<int64_t>(axis->axis)}}};
    Value* vector = find_value(elements, false);
    if (vector != nullptr && (axis == nullptr || cost_of(plan.pieces[0], true, opset) > 1))
      plan.pieces = {{PieceKind::kFromVector, vector, {0}}};
    if (plan.pieces.empty()) return std::nullopt;
  }
  for (size_t done = 0; !is_scalar && done < elements.size(); done += plan.pieces.back().numbers.size()) {
    const auto piece = longest_piece(std::span(elements).subspan(done), opset);
    if (!piece) return std::nullopt;
    plan.pieces.push_back(*piece);
  }
  plan.cost = plan.pieces.size() > 1 ? 1 : 0;
  for (const Piece& piece : plan.pieces) plan.cost += cost_of(piece, is_scalar, opset);
  return plan;
}

Values DimSources::operands(const Plan& plan, int64_t opset) const {
  Values read;
  for (const Piece& piece : plan.pieces) {
    if (piece.source == nullptr) continue;
    const bool direct = piece.kind != PieceKind::kFromShape ||
                        (!plan.is_scalar && opset >= kShapeHasRange && is_contiguous(piece.numbers));
    Value* shape = direct ? nullptr : find_shape_of(*piece.source);
    read.push_back(shape != nullptr ? shape : piece.source);
  }
  return read;
}

Value& DimSources::build_piece(const Piece& piece, bool is_scalar, Rewriter& rewriter) const {
  switch (piece.kind) {
    case PieceKind::kConstant: return rewriter.ints(piece.numbers);
    case PieceKind::kAsItIs: return *piece.source;
    case PieceKind::kFromScalar: return *rewriter.reshape_to(*piece.source, {1});
    case PieceKind::kFromVector: return *rewriter.reshape_to(*piece.source, {});
    default: break;
  }
  if (!is_scalar && is_whole_shape(piece)) return rewriter.emit(Op::Shape, {piece.source});
  if (!is_scalar && rewriter.opset() >= kShapeHasRange && is_contiguous(piece.numbers)) {
    return rewriter.emit(
        Op::Shape, {piece.source},
        {Attribute::of_int("start", piece.numbers.front()), Attribute::of_int("end", piece.numbers.back() + 1)});
  }
  Value* shape = find_shape_of(*piece.source);
  if (shape == nullptr) shape = &rewriter.emit(Op::Shape, {piece.source});
  const Ints dims = is_scalar ? Ints() : Ints{std::ssize(piece.numbers)};
  return rewriter.emit(Op::Gather,
                       {shape, &rewriter.constant(Tensor::from_ints(ElemType::kInt64, dims, piece.numbers))});
}

Value& DimSources::build(const Plan& plan, Rewriter& rewriter) {
  Values parts;
  for (const Piece& piece : plan.pieces) parts.push_back(&build_piece(piece, plan.is_scalar, rewriter));
  return rewriter.concat(parts, 0);
}

}  // namespace tensoropt
