#include "passes/lower/formulas.h"

#include <numeric>

namespace tensoropt {
namespace {

Extent combined(Op op, Dim dim, const Extent& x, const Extent& y) {
  return {dim, [=](Builder& b) -> Value& { return b.binary(op, x.vector(b), y.vector(b)); }};
}

Shape dims_of(const Extents& sizes) {
  Shape shape;
  for (const Extent& size : sizes) shape.push_back(size.dim());
  return shape;
}

bool is_finite(const Value& x, int depth = 0) {
  constexpr int64_t kMostRead = 1 << 20;
  if (!holds_floats(x)) return true;
  if (const Tensor* tensor = x.constant())
    return tensor->count() <= kMostRead &&
           std::ranges::all_of(tensor->doubles(), [](double number) { return std::isfinite(number); });
  const Node* node = x.producer();
  if (node == nullptr || depth > 4) return false;
  if (node->op == Op::Cast)
    return !holds_floats(node->input(0)) && (x.elem() != ElemType::kFloat16 || bit_width(node->input(0).elem()) == 8);
  const bool only_moves = has_trait(node->op, kReshaping) || node->op == Op::Transpose || node->op == Op::Expand ||
                          node->op == Op::Gather || node->op == Op::Slice;
  return only_moves && is_finite(node->input(0), depth + 1);
}

}  // namespace

int64_t Extent::fixed() const {
  if (dim_.is_constant()) return dim_.value();
  throw Refusal(cat(dim_.is_symbolic() && is_nameable(dim_) ? cat("the size ", printable(to_string(dim_))) : "a size",
                    " must be a constant"));
}

Value& Extent::vector(Builder& b) const { return dim_.is_constant() ? b.ints({dim_.value()}) : compute_(b); }

Value& Extent::scalar(Builder& b, ElemType elem) const {
  if (!dim_.is_constant()) return b.cast(b.squeeze(compute_(b), {0}), elem);
  return b.constant(Tensor::from_ints(elem, {}, Ints{dim_.value()}));
}

Extent operator+(const Extent& a, const Extent& b) {
  return a.is(0) ? b : (b.is(0) ? a : combined(Op::Add, a.dim() + b.dim(), a, b));
}
Extent operator-(const Extent& a, const Extent& b) { return b.is(0) ? a : combined(Op::Sub, a.dim() - b.dim(), a, b); }
Extent operator*(const Extent& a, const Extent& b) {
  return a.is(1) ? b : (b.is(1) ? a : combined(Op::Mul, a.dim() * b.dim(), a, b));
}

Extent operator/(const Extent& a, const Extent& b) {
  if (b.is(0)) throw Refusal("it would divide a size by 0");
  return b.is(1) ? a : combined(Op::Div, floor_div(a.dim(), b.dim()), a, b);
}

Extents operator+(Extents a, const Extents& b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}

Extent product(std::span<const Extent> sizes) {
  return std::accumulate(sizes.begin(), sizes.end(), Extent(1), std::multiplies());
}

Extents broadcast(Extents a, Extents b) {
  const size_t rank = std::max(a.size(), b.size());
  a.insert(a.begin(), rank - a.size(), 1);
  b.insert(b.begin(), rank - b.size(), 1);
  for (size_t axis = 0; axis < rank; ++axis) {
    const Extent x = a[axis];
    const Extent& y = b[axis];
    if (y.is(1) || proven_different(x.dim(), 1) || proven_equal(x.dim(), y.dim())) continue;
    a[axis] =
        x.is(1) || proven_different(y.dim(), 1) ? y : Extent(broadcast(x.dim(), y.dim()), [=](Builder& at) -> Value& {
          return at.where(at.equal(x.vector(at), 1), y.vector(at), x.vector(at));
        });
  }
  return a;
}

Extent extent(Value& x, int64_t axis) {
  const size_t index = needed_axis(axis, rank_of(x));
  return {x.shape()[index], [&x, index](Builder& b) -> Value& { return b.sizes(x, index, index + 1); }};
}

Extents extents(Value& x, size_t first, size_t end) {
  Extents sizes;
  for (size_t axis = first; axis < std::min(end, rank_of(x)); ++axis)
    sizes.push_back(extent(x, static_cast<int64_t>(axis)));
  return sizes;
}

Extents extents_in(Value& sizes) {
  const int64_t count = sizes.is_scalar() ? 1 : needed_size(sizes, 0);
  limit_nodes(count);
  const auto known = is_integer(sizes.elem()) ? sizes.type.elements : std::nullopt;
  const Ints fixed = sizes.constant() != nullptr ? sizes.constant()->ints() : Ints();
  Extents all;
  for (int64_t i = 0; i < count; ++i) {
    all.emplace_back(
        !fixed.empty() ? fixed[i] : (known ? (*known)[i] : Dim::unknown()), [&sizes, i, count](Builder& b) -> Value& {
          Value& whole = b.cast(sizes, ElemType::kInt64);
          return sizes.is_scalar() ? b.unsqueeze(whole, {0}) : (count == 1 ? whole : b.slice(whole, {i}, {i + 1}, {0}));
        });
  }
  return all;
}

Value& vector_of(Builder& b, const Extents& sizes) {
  if (const auto fixed = constant_values(dims_of(sizes))) return b.ints(*fixed);
  Values parts;
  for (const Extent& size : sizes) parts.push_back(&size.vector(b));
  return b.concat(parts);
}

Value& reshape(Builder& b, Value& x, const Extents& shape) {
  const Shape dims = dims_of(shape);
  if (x.has_shape() && proven_equal(x.shape(), dims)) return x;
  if (const auto target = constant_reshape_target(x.type.shape, dims)) return b.reshape(x, *target);
  // A 0 would otherwise copy a dim.
  const bool may_be_empty = !std::ranges::all_of(dims, [](Dim dim) { return proven_at_least(dim, 1); });
  return b.emit(Op::Reshape, {&x, &vector_of(b, shape)},
                may_be_empty ? Attributes{Attribute::of_int("allowzero", 1)} : Attributes());
}

Value& expand(Builder& b, Value& x, const Extents& shape) {
  Extents target = shape;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (proven_equal(aligned_dim(needed_shape(x), axis, shape.size()), shape[axis].dim())) target[axis] = 1;
  }
  if (std::ranges::all_of(target, [](const Extent& size) { return size.is(1); }))
    return b.unsqueeze(x, axis_range(0, std::max(shape.size(), x.rank()) - x.rank()));
  return b.emit(Op::Expand, {&x, &vector_of(b, target)});
}

Value& positions(Builder& b, const Extent& count, ElemType elem) {
  constexpr int64_t kLongestTable = 1 << 13;
  if (count.dim().is_constant() && count.fixed() <= kLongestTable)
    return b.ints(axis_range(0, static_cast<size_t>(std::max<int64_t>(count.fixed(), 0))), elem);
  return b.cast(b.emit(Op::Range, {&b.index(0), &count.scalar(b), &b.index(1)}), elem);
}

Value& along(Builder& b, Value& vector, size_t axis, size_t rank) {
  return b.unsqueeze(vector, axis_range(1, rank - axis));
}

Value& part(Builder& b, Value& x, size_t axis, const Extent& first, const Extent& end) {
  const bool reaches_the_end = proven_equal(end.dim(), needed_shape(x).at(axis));
  if (first.is(0) && reaches_the_end) return x;
  const Extent last = reaches_the_end && !end.dim().is_constant() ? INT64_MAX : end;
  return b.emit(Op::Slice, {&x, &first.vector(b), &last.vector(b), &b.ints({static_cast<int64_t>(axis)})});
}

Value& move_axis(Builder& b, Value& x, size_t from, size_t to) {
  Ints order = axis_range(0, rank_of(x));
  order.erase(order.begin() + static_cast<ptrdiff_t>(from));
  order.insert(order.begin() + static_cast<ptrdiff_t>(to), static_cast<int64_t>(from));
  return b.transpose(x, order);
}

Value& pad(Builder& b, Value& x, const Ints& amounts, Value* fill) {
  return std::ranges::count(amounts, 0) == std::ssize(amounts) ? x : b.emit(Op::Pad, {&x, &b.ints(amounts), fill});
}

Value& from_front(Builder& b, Value& indices, const Extent& size) {
  Value& wide = b.cast(indices, ElemType::kInt64);
  const auto known = known_ints(indices);
  if (known && std::ranges::all_of(*known, [](int64_t index) { return index >= 0; })) return wide;
  return b.add(wide, b.mul(b.cast(b.less(wide, 0), ElemType::kInt64), size.scalar(b)));
}

Value& widened(Builder& b, Value& x) {
  const ElemType elem = needed_elem(x);
  return elem == ElemType::kBool || (is_integer(elem) && bit_width(elem) < 32) ? b.cast(x, ElemType::kInt32) : x;
}

Value& select(Builder& b, Value& condition, Quantity x, Quantity y) {
  using enum ElemType;
  const ElemType elem = needed_elem(x.value != nullptr ? *x.value : *y.value);
  if (elem == kBool) {
    const auto truth = [&](Quantity term) -> Value& {
      return term.value != nullptr ? *term.value : b.scalar(kBool, term.number);
    };
    Value& chosen = b.both(condition, truth(x));
    return y.value == nullptr && y.number == 0 ? chosen : b.either(chosen, b.both(b.is_not(condition), truth(y)));
  }
  if (!is_integer(elem) || elem == kInt32 || elem == kInt64) return b.where(condition, x, y);
  const auto wide = [&](Quantity term) -> Quantity {
    return term.value != nullptr ? Quantity(b.cast(*term.value, bit_width(elem) < 32 ? kInt32 : kInt64)) : term;
  };
  return b.cast(b.where(condition, wide(x), wide(y)), elem);
}

size_t rank_of(const Value& x) { return needed_shape(x).size(); }
size_t axis_of(const Node& node, const Value& x) { return needed_axis(node.int_attr("axis"), rank_of(x)); }
bool holds_floats(const Value& x) { return is_float(needed_elem(x)); }

std::optional<double> single_number(const Value& x) {
  const Tensor* tensor = x.constant();
  return tensor != nullptr && tensor->count() == 1 ? tensor->uniform_value() : std::nullopt;
}

void assume_finite(Builder& b, const Value& x) {
  if (!is_finite(x)) b.approximate("it assumes finite operands");
}

void assume_no_nan(Builder& b, const Value& x) {
  if (!is_finite(x)) b.approximate("it assumes operands without NaN");
}

void limit_nodes(int64_t count) {
  if (count > kMostUnrolledNodes) throw Refusal(cat("it would take more than ", kMostUnrolledNodes, " nodes"));
}

void limit_elements(const Extent& count) {
  constexpr int64_t kMostElements = 1 << 26;
  if (bounds(count.dim()).low > kMostElements)
    throw Refusal(cat("it would take a tensor of more than ", kMostElements, " elements"));
}

}  // namespace tensoropt
