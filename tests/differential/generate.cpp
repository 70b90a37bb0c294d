#include "tests/differential/idioms.h"

namespace tensoropt::fuzz {
namespace {

Idiom any_idiom(Builder& b) {
  static const std::vector<std::vector<Idiom>> kFamilies{arithmetic_idioms(), layout_idioms(),   layer_idioms(),
                                                         control_idioms(),    exporter_idioms(), transformer_idioms()};
  return b.pick(kFamilies[b.pick<size_t>({0, 0, 0, 0, 1, 1, 1, 1, 1, 2, 2, 3, 4, 5})]);
}

Operand starting_point(Builder& b) {
  if (!b.visible.empty() && b.chance(60)) return b.pick(b.visible);
  const ElemType elem = b.chance(70) ? kFloat : b.pick({kInt64, kInt64, ElemType::kInt32, ElemType::kDouble, kBool});
  const Sizes shape = b.any_shape();
  return are_fixed(shape) && b.chance(20) ? b.weights(elem, shape) : b.input(elem, shape);
}

}  // namespace

Operand grow(Builder& b, Operand x, int64_t count) {
  Idiom idiom = any_idiom(b);
  for (int attempt = 0; count > 0 && attempt < 30; ++attempt) {
    const size_t steps = b.program.steps.size();
    const size_t visible = b.visible.size();
    const size_t outputs = b.program.outputs.size();
    try {
      x = b.visible.emplace_back(idiom(b, x));
      --count;
      // Many rules are about two nodes of a kind.
      if (b.chance(30)) continue;
    } catch (const Unfit&) {
      b.program.steps.resize(steps);
      b.visible.resize(visible);
      b.program.outputs.resize(outputs);
    }
    idiom = any_idiom(b);
  }
  return x;
}

Program generate(uint64_t seed, bool for_fast_math) {
  Builder b(seed, for_fast_math);
  Program& program = b.program;
  const auto add_output = [&](Operand value) {
    if (std::ranges::count(program.outputs, value.name, &Operand::name) > 0) return;
    value.hides_dims = !are_fixed(value.shape) || b.chance(70);
    program.outputs.push_back(std::move(value));
  };
  for (const size_t wanted = b.between(2, 5); program.outputs.size() < wanted;) {
    try {
      add_output(grow(b, starting_point(b), b.between(1, 5)));
    } catch (const Unfit&) {
      continue;
    }
    // A value with a second use is the near miss of most rules.
    if (b.chance(20) && !program.steps.empty()) {
      const Operand inner = b.pick(program.steps).results[0];
      if (!inner.is_sequence && bit_width(inner.elem) != 16) add_output(inner);
    }
  }
  Operands roots = program.outputs;
  if (b.chance(20) && !b.visible.empty()) roots.push_back(b.pick(b.visible));
  prune(program.steps, roots);
  program.keeps_unused_initializers = b.chance(5);
  return std::move(program);
}

}  // namespace tensoropt::fuzz
