#include "tests/differential/builder.h"

#include <cmath>
#include <cstdio>
#include <utility>

namespace tensoropt::fuzz {
namespace {

constexpr int64_t kMostElements = 1500;
constexpr size_t kHighestRank = 6;

std::string number_text(ElemType elem, double value) {
  if (!is_float(elem)) return cat(static_cast<int64_t>(value));
  std::array<char, 32> text{};
  std::snprintf(text.data(), text.size(), "%.9g", value);
  const std::string printed = text.data();
  return printed.find_first_of(".en") == std::string::npos ? printed + ".0" : printed;
}

int64_t sliced_length(int64_t size, int64_t start, int64_t end, int64_t step) {
  const auto position = [&](int64_t index, int64_t low) {
    return std::min(std::max(index < 0 ? index + size : index, low), step > 0 ? size : size - 1);
  };
  const int64_t span = step > 0 ? position(end, 0) - position(start, 0) : position(start, 0) - position(end, -1);
  return span <= 0 ? 0 : (span + std::abs(step) - 1) / std::abs(step);
}

// Before opset 7 only the second operand stretches, along a run of the first one's dims.
std::string legacy_flags(const Sizes& a, const Sizes& b) {
  if (a == b) return "";
  const bool is_suffix = b.size() <= a.size() && std::equal(b.rbegin(), b.rend(), a.rbegin());
  if (is_suffix || (b.size() <= a.size() && product(b) == 1)) return "<broadcast=1>";
  const auto run = std::ranges::search(a, b);
  require(!run.empty());
  return cat("<broadcast=1, axis=", run.begin() - a.begin(), '>');
}

}  // namespace

std::string list(const Ints& values) { return cat('[', join(values, ","), ']'); }

Sizes broadcast(Sizes a, Sizes b) {
  if (a.size() < b.size()) std::swap(a, b);
  b.insert(b.begin(), a.size() - b.size(), 1);
  for (size_t axis = 0; axis < a.size(); ++axis) {
    a[axis] = combine(a[axis], b[axis], [](int64_t x, int64_t y) {
      require(x == y || x == 1 || y == 1);
      return x == 1 ? y : x;
    });
  }
  return a;
}

Builder::Builder(uint64_t seed, bool for_fast_math) : Random(seed), is_for_fast_math(for_fast_math) {
  program.seed = seed;
  program.opset = chance(60) ? between(13, 23) : between(6, 23);
  program.is_ir_3 = opset() < 9 && chance(50);
  if (chance(20)) return;
  // All different, all 1, all equal, then each 0 in turn.
  const bool has_zeros = chance(75);
  const std::array<const char*, 3> names{"N", "M", "K"};
  for (int64_t i = 0; i < 3; ++i) {
    Size& size = program.symbols[names[i]];
    size.in = {2 + (i + static_cast<int64_t>(seed % 4)) % 4, 1, 2, between(1, 4), between(1, 4), between(1, 6)};
    if (has_zeros) size.in[3 + i] = 0;
  }
  // A dim that broadcasts with N without being equal to it.
  Size& stretching = program.symbols["B"] = program.symbols["N"];
  for (int64_t& size : stretching.in) size = chance(50) ? 1 : size;
}

int64_t Builder::spelled_axis(int64_t axis, int64_t rank) { return opset() >= 11 && chance(50) ? axis - rank : axis; }

int64_t Builder::any_axis(const Operand& x) {
  require(x.rank() > 0);
  return between(0, x.rank() - 1);
}

Size Builder::any_size() {
  if (!program.symbols.empty() && chance(45)) return program.symbols[pick({"N", "N", "M", "K", "B"})];
  return chance(1) ? 0 : pick<int64_t>({1, 1, 2, 2, 3, 3, 4, 6});
}

Sizes Builder::any_shape() {
  Sizes shape(pick<size_t>({0, 1, 1, 2, 2, 2, 3, 3, 4}));
  for (Size& size : shape) size = any_size();
  return shape;
}

Sizes Builder::narrower(Sizes shape) {
  if (chance(50)) shape.erase(shape.begin(), shape.begin() + between(0, std::ssize(shape)));
  for (Size& size : shape) size = chance(opset() >= 7 ? 35 : 5) ? 1 : size;
  return shape;
}

Sizes Builder::compatible(const Sizes& shape) {
  Sizes other = narrower(shape);
  if (opset() < 7) return other;
  for (size_t back = 1; back <= other.size(); ++back) {
    const Size& size = shape[shape.size() - back];
    if (size == 1 && chance(40)) other[other.size() - back] = any_size();
    const bool stretches = !program.symbols.empty() && (size == program.symbols["N"] || size == program.symbols["B"]);
    if (stretches && chance(30)) other[other.size() - back] = program.symbols[pick({"N", "B"})];
  }
  if (other.size() == shape.size() && chance(25)) other.insert(other.begin(), any_size());
  return other;
}

Operand Builder::declare(ElemType elem, Sizes shape) {
  require(shape.size() <= kHighestRank && product(shape).most() <= kMostElements);
  return {cat('v', ++names_), elem, std::move(shape)};
}

Operand Builder::input(ElemType elem, Sizes shape) {
  require(!in_function_ && std::ranges::all_of(shape, [](const Size& size) { return size.least() >= 0; }));
  Operand value = declare(elem, std::move(shape));
  value.is_wild = is_float(elem) && !is_for_fast_math && chance(15);
  value.hides_dims = chance(6);
  value.hides_rank = opset() >= 8 && chance(1);
  program.inputs.push_back(value);
  value.hides_dims = value.hides_rank = false;
  if (are_fixed(value.shape) && !program.is_ir_3 && chance(8)) {
    // A default that every run overrides.
    const std::vector<std::string> ones(product(value.shape).in[0], number_text(elem, 1));
    program.initializers.push_back({{value}, cat("{ ", join(ones, ","), '}')});
  }
  return visible.emplace_back(value);
}

Operand Builder::literal(ElemType elem, const Ints& dims, const std::string& values) {
  Operand value = declare(elem, Sizes(dims.begin(), dims.end()));
  if (in_function_ || (opset() >= 9 && chance(15))) {
    const std::string type = cat(elem, dims.empty() ? "" : list(dims));
    program.steps.push_back({{value}, cat("Constant<value = ", type, " {", values, "}>()")});
    return value;
  }
  for (const Step& earlier : program.initializers) {
    const Operand& shared = earlier.results[0];
    if (shared.elem == elem && shared.shape == value.shape && earlier.text == cat('{', values, '}') && chance(60))
      return shared;
  }
  program.initializers.push_back({{value}, cat('{', values, '}')});
  return value;
}

Operand Builder::constant(ElemType elem, const Ints& dims, const std::vector<double>& values) {
  std::vector<std::string> texts;
  for (const double value : values) texts.push_back(number_text(elem, elem == kBool ? value != 0 : value));
  Operand result = literal(elem, dims, join(texts, ","));
  result.is_wild = !std::ranges::all_of(values, [](double value) { return std::abs(value) < 1e6; });
  return result;
}

Operand Builder::weights(ElemType elem, const Sizes& shape) {
  require(are_fixed(shape) && product(shape).least() >= 0 && product(shape).most() <= kMostElements);
  std::vector<double> values(product(shape).in[0]);
  for (double& value : values) value = static_cast<double>(between(-6, 6)) / (is_float(elem) ? 4 : 2);
  if (elem == kBool) std::ranges::generate(values, [&] { return between(0, 1); });
  return constant(elem, in_scenario(shape), values);
}

Operand Builder::given_at_run_time(const Sizes& elements) {
  Operand value = declare(kInt64, {std::ssize(elements)});
  program.inputs.emplace_back(value).elements = elements;
  return value;
}

Operand Builder::ints(const Ints& values) {
  if (!in_function_ && !values.empty() && chance(2)) return given_at_run_time({values.begin(), values.end()});
  return literal(kInt64, {std::ssize(values)}, join(values, ","));
}

Operand Builder::index(int64_t value) { return literal(kInt64, {}, cat(value)); }

Operand Builder::filled(ElemType elem, const Sizes& shape, double value) {
  require(product(shape).least() >= 0 && product(shape).most() <= kMostElements);
  if (are_fixed(shape) && (opset() < 9 || chance(75)))
    return constant(elem, in_scenario(shape), std::vector<double>(product(shape).in[0], value));
  if (opset() < 9 || !std::isfinite(value) || chance(30)) return expand(number(elem, value), shape);
  return emit(
      cat("ConstantOfShape<value = ", elem, "[1] {", number_text(elem, elem == kBool ? value != 0 : value), "}>"),
      {shape_value(shape)}, elem, shape);
}

Operand Builder::some(ElemType elem, const Sizes& shape) {
  Operands matches = visible;
  std::erase_if(matches, [&](const Operand& value) { return value.elem != elem || value.shape != shape; });
  if (!matches.empty() && chance(45)) return pick(matches);
  if (are_fixed(shape) && chance(40)) return weights(elem, shape);
  if (opset() >= 8 && chance(15)) return expand(some(elem, narrower(shape)), shape);
  if (in_function_ || (opset() >= 8 && chance(10))) return filled(elem, shape, pick({0.0, 1.0, 2.0}));
  return input(elem, shape);
}

Operand Builder::holder_of(const Size& size) {
  Operands holders = visible;
  std::erase_if(holders, [&](const Operand& value) { return std::ranges::count(value.shape, size) == 0; });
  return holders.empty() ? input(kFloat, {size}) : pick(holders);
}

Operand Builder::size_value(const Size& size) {
  if (size.is_fixed() && (size.least() < 0 || chance(80))) return index(size.in[0]);
  if (size.most() <= 0) return unary("Neg", size_value(Size(0) - size));
  if (size.least() < 0) return binary("Add", size_value(size - size.least()), index(size.least()));
  for (const Operand& value : Operands(visible)) {
    for (size_t axis = 1; !size.is_fixed() && axis < value.shape.size(); ++axis) {
      const Size& a = value.shape[axis - 1];
      const Size& b = value.shape[axis];
      if (a * b == size && a != size && b != size && chance(70)) return binary("Mul", size_value(a), size_value(b));
    }
    if (product(value.shape) == size && chance(10)) return emit("Size", {value}, kInt64, {});
  }
  const Operand holder = holder_of(size);
  const int64_t axis = std::ranges::find(holder.shape, size) - holder.shape.begin();
  return gather(shape_of(holder), 0, index(spelled_axis(axis, holder.rank())));
}

Operand Builder::shape_value(const Sizes& sizes) {
  if (are_fixed(sizes) && (sizes.empty() || chance(75))) return ints(in_scenario(sizes));
  if (!in_function_ && chance(6)) return given_at_run_time(sizes);
  for (const Operand& value : Operands(visible)) {
    const auto run = std::ranges::search(value.shape, sizes);
    if (run.empty() || chance(30)) continue;
    if (value.shape == sizes) return shape_of(value);
    const int64_t start = run.begin() - value.shape.begin();
    const int64_t end = start + std::ssize(sizes);
    if (opset() < 15 || chance(50)) return slice(shape_of(value), 0, start, end);
    return emit(cat("Shape<start=", start, ", end=", end, '>'), {value}, kInt64, {end - start});
  }
  Operands parts;
  for (const Size& size : sizes)
    parts.push_back(size.is_fixed() && chance(80) ? ints({size.in[0]}) : unsqueeze(size_value(size), {0}));
  return parts.size() == 1 && chance(70) ? parts[0] : concat(parts, 0);
}

Operands Builder::emit_many(const std::string& op, const Operands& operands, Operands results) {
  for (Operand& result : results) {
    for (const Operand& operand : is_float(result.elem) ? operands : Operands()) {
      result.exactness = std::max(result.exactness, operand.exactness);
      result.is_wild |= operand.is_wild;
    }
  }
  program.steps.push_back({results, cat(op, '(', names_of(operands), ')')});
  return results;
}

Operand Builder::emit(const std::string& op, const Operands& operands, ElemType elem, Sizes shape) {
  return emit_many(op, operands, {declare(elem, std::move(shape))})[0];
}

Operand Builder::loosen(Operand value, Exactness exactness, bool is_wild) {
  if (!is_float(value.elem)) return value;
  require(!is_wild || !is_for_fast_math);
  value.exactness = std::max(value.exactness, exactness);
  value.is_wild |= is_wild;
  for (Operand& result : program.steps.back().results) result = result.name == value.name ? value : result;
  return value;
}

Operand Builder::binary(const std::string& op, const Operand& a, const Operand& b) {
  const bool compares = op == "Equal" || op.starts_with("Less") || op.starts_with("Greater");
  require(!compares || std::max(a.exactness, b.exactness) != Exactness::kRounded);
  if (opset() < 7) return emit(op + legacy_flags(a.shape, b.shape), {a, b}, compares ? kBool : a.elem, a.shape);
  return emit(op, {a, b}, compares ? kBool : a.elem, broadcast(a.shape, b.shape));
}

Operand Builder::cast(const Operand& x, ElemType to) {
  const bool narrows = is_float(x.elem) && (!is_float(to) || bit_width(to) == 16);
  require(!narrows || x.exactness != Exactness::kRounded);
  // What does not fit an integer has no defined result.
  require(!is_float(x.elem) || !is_integer(to) || (!x.is_wild && is_signed_integer(to) && bit_width(to) >= 32));
  const std::string op = cat("Cast<to=", static_cast<int>(to), '>');
  // ONNX Runtime merges a Cast to bool with a Cast to an integer before it, and so makes 0.5 true.
  return emit(op, {to == kBool && is_integer(x.elem) ? unary("Abs", x) : x}, to, x.shape);
}

Operand Builder::expand(const Operand& x, const Sizes& target) {
  require(opset() >= 8);
  return emit("Expand", {x, shape_value(target)}, x.elem, broadcast(x.shape, target));
}

Operand Builder::reshape(const Operand& x, const Sizes& shape) {
  Sizes target = shape;
  const bool allows_zero = opset() >= 14 && chance(30);
  for (size_t axis = 0; !allows_zero && axis < std::min(shape.size(), x.shape.size()); ++axis) {
    if (shape[axis] == x.shape[axis] && chance(30)) target[axis] = 0;
  }
  const size_t wildcard = below(2 * shape.size() + 1);
  // Beside a dim that is always 0, a -1 is invalid.
  if (wildcard < shape.size() && std::ranges::count(shape, Size(0)) == 0) target[wildcard] = -1;
  return emit(allows_zero ? "Reshape<allowzero=1>" : "Reshape", {x, shape_value(target)}, x.elem, shape);
}

Operand Builder::with_axes(const std::string& op, const Operand& x, Ints axes, int64_t rank, Sizes shape) {
  for (int64_t& axis : axes) axis = spelled_axis(axis, rank);
  if (opset() < 13) return emit(cat(op, "<axes=", list(axes), '>'), {x}, x.elem, std::move(shape));
  shuffle(axes);
  return emit(op, {x, ints(axes)}, x.elem, std::move(shape));
}

Operand Builder::unsqueeze(const Operand& x, Ints axes) {
  std::ranges::sort(axes);
  Sizes shape = x.shape;
  for (const int64_t axis : axes) shape.insert(shape.begin() + axis, 1);
  return with_axes("Unsqueeze", x, axes, std::ssize(shape), shape);
}

Operand Builder::squeeze(const Operand& x, Ints axes) {
  std::ranges::sort(axes, std::greater());
  Sizes shape = x.shape;
  for (const int64_t axis : axes) shape.erase(shape.begin() + axis);
  // Before opset 11, ONNX's inference needs them in order.
  if (opset() < 11) std::ranges::sort(axes);
  return with_axes("Squeeze", x, axes, x.rank(), shape);
}

Operand Builder::transpose(const Operand& x, const Ints& order) {
  Sizes shape;
  for (const int64_t axis : order) shape.push_back(x.shape[axis]);
  const bool is_default = std::ranges::is_sorted(order, std::greater()) && (order.empty() || chance(50));
  return emit(is_default ? "Transpose" : cat("Transpose<perm=", list(order), '>'), {x}, x.elem, shape);
}

Operand Builder::concat(const Operands& parts, int64_t axis) {
  Sizes shape = parts[0].shape;
  for (size_t i = 1; i < parts.size(); ++i) shape[axis] = shape[axis] + parts[i].shape[axis];
  return emit(cat("Concat<axis=", spelled_axis(axis, parts[0].rank()), '>'), parts, parts[0].elem, shape);
}

Operand Builder::slice(const Operand& x, int64_t axis, const Size& start, const Size& end, int64_t step) {
  // ONNX's inference gives 1 for an empty axis that is sliced backwards, and its runtime trusts that.
  require(step > 0 || x.shape[axis] != 0);
  Sizes shape = x.shape;
  for (size_t i = 0; i < kScenarios; ++i)
    shape[axis].in[i] = sliced_length(x.shape[axis].in[i], start.in[i], end.in[i], step);
  if (opset() < 10) {
    require(step == 1 && are_fixed({start, end}));
    return emit(cat("Slice<starts=[", start.in[0], "], ends=[", end.in[0], "], axes=[", axis, "]>"), {x}, x.elem,
                shape);
  }
  const auto bound = [&](const Size& size) { return size.is_fixed() ? ints({size.in[0]}) : shape_value({size}); };
  Operands operands{x, bound(start), bound(end)};
  if (axis != 0 || step != 1 || chance(70)) operands.push_back(ints({spelled_axis(axis, x.rank())}));
  if (step != 1 || (operands.size() == 4 && chance(40))) operands.push_back(ints({step}));
  return emit("Slice", operands, x.elem, shape);
}

Operand Builder::gather(const Operand& x, int64_t axis, const Operand& indices) {
  Sizes shape = x.shape;
  shape.insert(shape.erase(shape.begin() + axis), indices.shape.begin(), indices.shape.end());
  const int64_t spelled = spelled_axis(axis, x.rank());
  return emit(spelled == 0 ? "Gather" : cat("Gather<axis=", spelled, '>'), {x, indices}, x.elem, shape);
}

Operand Builder::reduce(const std::string& op, const Operand& x, Ints axes, bool keeps_dims) {
  Sizes shape;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    const bool is_reduced = axes.empty() || std::ranges::count(axes, axis) > 0;
    if (!is_reduced || keeps_dims) shape.push_back(is_reduced ? 1 : x.shape[axis]);
  }
  // ONNX Runtime leaves an empty tensor unreduced along a negative axis.
  for (int64_t& axis : axes) axis = product(x.shape).least() > 0 ? spelled_axis(axis, x.rank()) : axis;
  const std::string start = cat(op, "<keepdims=", keeps_dims ? 1 : 0);
  if (axes.empty()) return emit(start + '>', {x}, x.elem, shape);
  if (opset() >= (op == "ReduceSum" ? 13 : 18)) return emit(start + '>', {x, ints(axes)}, x.elem, shape);
  return emit(cat(start, ", axes=", list(axes), '>'), {x}, x.elem, shape);
}

std::string Builder::subgraph(const Operands& inputs, const std::function<Operands()>& fill, bool is_function) {
  require(depth < 2 && opset() >= 11 && (!is_function || depth == 0));
  Steps steps = std::exchange(program.steps, {});
  Operands outer = std::exchange(visible, is_function ? Operands() : visible);
  const bool was_in_function = std::exchange(in_function_, in_function_ || is_function);
  ++depth;
  Operands outputs;
  try {
    outputs = fill();
  } catch (const Unfit&) {
    outputs.clear();
  }
  --depth;
  in_function_ = was_in_function;
  visible = std::move(outer);
  std::swap(steps, program.steps);

  require(!outputs.empty());
  for (size_t i = 0; i < outputs.size(); ++i) {
    // A graph's outputs are distinct values of its own.
    const std::string name = outputs[i].name;
    const bool is_own = std::ranges::any_of(steps, [&](const Step& step) { return step.results[0].name == name; });
    if (!is_own || std::ranges::count(outputs, name, &Operand::name) > 1) {
      outputs[i].name = cat('v', ++names_);
      steps.push_back({{outputs[i]}, cat("Identity(", name, ')')});
    }
    outputs[i].hides_dims |= !are_fixed(outputs[i].shape);
  }
  prune(steps, outputs);
  const auto signature = [&](const Operands& operands) {
    return is_function ? names_of(operands) : declarations_of(operands, program);
  };
  const std::string indent(2 * depth + 2, ' ');
  return cat('(', signature(inputs), ") => (", signature(outputs), ") {\n", text_of(steps, indent + "  "), indent, '}');
}

}  // namespace tensoropt::fuzz
