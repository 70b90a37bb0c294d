// If, Loop, Scan, functions and sequences.
#include "tests/differential/idioms.h"

namespace tensoropt::fuzz {
namespace {

// Something computed from `x` that can take its place.
Operand grow_alike(Builder& b, const Operand& x) {
  for (int attempt = 0; attempt < 6; ++attempt) {
    Operand result = grow(b, x, b.between(1, 2));
    const bool is_as_safe = result.exactness <= x.exactness && (x.is_wild || !result.is_wild);
    if (result.elem == x.elem && result.shape == x.shape && is_as_safe) return result;
  }
  return x;
}

Operand renamed(Builder& b, Operand value) {
  value.name = b.declare(value.elem, value.shape).name;
  return value;
}

Operand condition(Builder& b, const Operand& x) {
  if (b.chance(30)) return b.number(kBool, b.chance(50));
  if (x.rank() == 0 || b.chance(50)) return b.input(kBool, {});
  return b.binary(b.pick({"Equal", "Greater"}), b.size_value(x.shape[b.any_axis(x)]), b.index(b.between(-1, 2)));
}

Operand branch(Builder& b, const Operand& x) {
  Operands results;
  const std::string first = b.subgraph({}, [&] {
    results = {grow(b, x, b.between(0, 3))};
    if (b.chance(30)) results.push_back(grow(b, x, b.between(0, 1)));
    return results;
  });
  const std::string second = b.subgraph({}, [&] {
    Operands others;
    for (Operand& result : results) {
      const bool is_like_x = result.elem == x.elem && result.shape == x.shape;
      others.push_back(is_like_x ? grow_alike(b, x) : b.some(result.elem, result.shape));
      result.exactness = std::max(result.exactness, others.back().exactness);
      result.is_wild |= others.back().is_wild;
      result = renamed(b, result);
    }
    return others;
  });
  const Operand test = b.chance(20) ? b.unary("Not", condition(b, x)) : condition(b, x);
  return b.pick(b.emit_many(cat("If<then_branch = yes ", first, ", else_branch = no ", second, '>'), {test}, results));
}

// Branches of different shapes, chosen by a size.
Operand guarded_slice(Builder& b, const Operand& x) {
  const int64_t axis = b.any_axis(x);
  const int64_t limit = b.between(0, 2);
  const auto vague = [](Operand value) {
    value.hides_dims = true;
    return Operands{value};
  };
  // Each needs what only the condition proves.
  const std::string longer = b.subgraph({}, [&] { return vague(b.gather(x, axis, b.ints({limit}))); });
  const std::string shorter = b.subgraph({}, [&] { return vague(b.slice(x, axis, 0, limit)); });
  Operand result = renamed(b, x);
  result.shape[axis] = combine(x.shape[axis], limit, [](int64_t size, int64_t most) { return size > most ? 1 : size; });
  const Operand test = b.binary("Greater", b.size_value(x.shape[axis]), b.index(limit));
  return b.emit_many(cat("If<then_branch = yes ", longer, ", else_branch = no ", shorter, '>'), {test}, {result})[0];
}

Operand loop(Builder& b, const Operand& x) {
  const Size limit = b.chance(70) ? b.between(0, 3) : b.any_size();
  const bool breaks = b.chance(20);
  const bool starts = b.chance(90);
  const Size trips =
      combine(limit, starts ? (breaks ? 2 : kEnd) : 0, [](int64_t a, int64_t c) { return std::min(a, c); });
  const bool grows = x.rank() > 0 && b.chance(20);
  Operands inputs{b.declare(kInt64, {}), b.declare(kBool, {}), renamed(b, x)};
  inputs[2].hides_dims = grows || !are_fixed(x.shape);
  Operands results{renamed(b, x)};
  const std::string body = b.subgraph(inputs, [&] {
    Operand carried = inputs[2];
    carried.hides_dims = false;
    if (b.chance(30)) b.visible.push_back(inputs[0]);
    Operands outputs{breaks ? b.binary("Less", inputs[0], b.index(1)) : inputs[1],
                     grows ? b.concat({carried, x}, 0) : grow_alike(b, carried)};
    outputs[1].hides_dims = grows;
    if (grows) results[0].shape[0] = x.shape[0] * (trips + 1);
    if (b.chance(50)) return outputs;
    // ONNX does not say what shape the slices of a loop that never runs have.
    require(trips.most() > 0);
    Operand stacked = outputs.emplace_back(grow(b, grows || b.chance(30) ? x : carried, b.between(0, 2)));
    stacked.shape.insert(stacked.shape.begin(), trips);
    results.push_back(renamed(b, stacked));
    return outputs;
  });
  const Operand go = starts && !breaks && b.chance(40) ? Operand() : b.number(kBool, starts);
  return b.pick(b.emit_many(cat("Loop<body = trip ", body, '>'), {b.size_value(limit), go, x}, results));
}

Operand scan(Builder& b, const Operand& x) {
  require(x.rank() > 0 && x.shape[0].least() > 0 && x.elem != kBool);
  Operand row = x;
  row.shape.erase(row.shape.begin());
  const Operand start = b.some(x.elem, row.shape);
  row.exactness = std::max(row.exactness, start.exactness);
  row.is_wild |= start.is_wild;
  const Operands inputs{renamed(b, row), renamed(b, row)};
  Operands results{renamed(b, row)};
  const std::string body = b.subgraph(inputs, [&] {
    const Operand sum = b.binary("Add", inputs[0], inputs[1]);
    const Operands outputs{grow_alike(b, sum), grow(b, sum, b.between(0, 2))};
    Operand stacked = outputs[1];
    stacked.shape.insert(stacked.shape.begin(), x.shape[0]);
    results.push_back(renamed(b, stacked));
    return outputs;
  });
  return b.pick(b.emit_many(cat("Scan<num_scan_inputs=1, body = row ", body, '>'), {start, x}, results));
}

Operand call(Builder& b, const Operand& x) {
  const Operand other = b.some(x.elem, b.narrower(x.shape));
  const Operands parameters{renamed(b, x), renamed(b, other)};
  const bool has_attribute = x.elem == kFloat && b.chance(40);
  Operand result;
  const auto fill = [&] {
    b.visible = parameters;
    result = b.binary(x.elem == kBool ? "Or" : "Add", parameters[0], parameters[1]);
    if (has_attribute)
      result = b.loosen(b.unary("LeakyRelu<alpha: float = @slope>", result), Exactness::kButSignOfZero);
    result = grow(b, result, b.between(0, 3));
    return Operands{result};
  };
  const std::string body = b.subgraph(parameters, fill, true);
  const std::string name = cat('f', b.program.functions.size());
  b.program.functions[name] = cat(R"(<domain: "local", opset_import: ["" : )", b.opset(), "]>\n", name,
                                  has_attribute ? " <slope> " : " ", body, '\n');
  const auto invoke = [&](const Operand& second) {
    const char* slope = has_attribute ? b.pick({"<slope=0.5>", "<slope=2.0>"}) : "";
    return b.emit_many(cat("local.", name, slope), {x, second}, {renamed(b, result)})[0];
  };
  Operand first = invoke(other);
  // The second call has other shapes, which only the body's first node is sure to take.
  const size_t in_first_node = body.find(parameters[1].name, body.find('{'));
  const bool is_read_again = body.find(parameters[1].name, in_first_node + 1) != std::string::npos;
  if (b.chance(50) || is_read_again) return first;
  return b.binary(first.elem == kBool ? "And" : "Sub", first, invoke(b.filled(x.elem, b.narrower(x.shape), 1)));
}

Operand sequence(Builder& b, const Operand& x) {
  require(b.opset() >= 11);
  const auto emit = [&](const std::string& op, const Operands& operands) {
    Operand result = b.declare(x.elem, {});
    result.is_sequence = true;
    return b.emit_many(op, operands, {result})[0];
  };
  const int64_t axis = x.rank() > 0 ? b.any_axis(x) : 0;
  const auto another = [&] {
    Sizes shape = x.shape;
    if (x.rank() > 0 && b.chance(40)) shape[axis] = b.any_size();
    return b.some(x.elem, shape);
  };
  std::vector<Sizes> members;
  Operand held;
  if (x.rank() > 0 && x.shape[axis].is_fixed() && x.shape[axis] != 0 && b.chance(45)) {
    const int64_t size = x.shape[axis].in[0];
    const int64_t chunk = b.between(1, 2);
    const bool is_listed = b.chance(40);
    Ints lengths;
    for (int64_t at = 0; at < size; at += chunk)
      members.emplace_back(x.shape)[axis] = lengths.emplace_back(std::min(chunk, size - at));
    const std::string start = cat("SplitToSequence<axis=", b.spelled_axis(axis, x.rank()));
    if (chunk > 1 || is_listed) {
      held = emit(start + '>', {x, is_listed ? b.ints(lengths) : b.index(chunk)});
    } else if (b.chance(50)) {
      held = emit(start + '>', {x});
    } else {
      for (Sizes& member : members) member.erase(member.begin() + axis);
      held = emit(start + ", keepdims=0>", {x});
    }
  } else if (b.chance(30)) {
    held = emit("SequenceInsert", {emit(cat("SequenceEmpty<dtype=", static_cast<int>(x.elem), '>'), {}), x});
    members = {x.shape};
  } else {
    const Operand second = another();
    held = emit("SequenceConstruct", {x, second});
    members = {x.shape, second.shape};
  }
  for (int64_t edits = b.between(0, 2); edits > 0; --edits) {
    const int64_t count = std::ssize(members);
    const int64_t at = b.between(-count, count - 1);
    const auto position = members.begin() + (at + count) % count;
    if (count > 1 && b.chance(30)) {
      held = emit("SequenceErase", {held, b.index(at)});
      members.erase(position);
    } else if (const Operand added = another(); b.chance(50)) {
      held = emit("SequenceInsert", {held, added, b.index(at)});
      members.insert(position, added.shape);
    } else {
      held = emit("SequenceInsert", {held, added});
      members.push_back(added.shape);
    }
  }
  const int64_t count = std::ssize(members);
  if (b.chance(10)) return b.emit("SequenceLength", {held}, kInt64, {});
  if (const int64_t at = b.between(-count, count - 1); b.chance(55))
    return b.emit("SequenceAt", {held, b.index(at)}, x.elem, members[(at + count) % count]);
  Sizes shape = members[0];
  if (std::ranges::count(members, shape) == count &&
      (shape.size() != x.shape.size() || shape.empty() || b.chance(50))) {
    const int64_t added = b.between(0, std::ssize(shape));
    shape.insert(shape.begin() + added, count);
    return b.emit(cat("ConcatFromSequence<new_axis=1, axis=", b.spelled_axis(added, std::ssize(shape)), '>'), {held},
                  x.elem, shape);
  }
  require(std::ranges::all_of(members, [&](const Sizes& member) { return member.size() == x.shape.size(); }));
  for (int64_t i = 1; i < count; ++i) shape[axis] = shape[axis] + members[i][axis];
  return b.emit(cat("ConcatFromSequence<axis=", b.spelled_axis(axis, x.rank()), '>'), {held}, x.elem, shape);
}

}  // namespace

std::vector<Idiom> control_idioms() {
  return {branch, branch, guarded_slice, loop, loop, scan, call, sequence, sequence};
}

}  // namespace tensoropt::fuzz
