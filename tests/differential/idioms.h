// The pieces that a random model is made of: what exporters write, and near misses of it.
#pragma once

#include "tests/differential/builder.h"

namespace tensoropt::fuzz {

// Builds on `x`, or throws Unfit.
using Idiom = Operand (*)(Builder&, const Operand& x);

// One for each family's file. An idiom that is listed twice is drawn twice as often.
std::vector<Idiom> arithmetic_idioms();
std::vector<Idiom> layout_idioms();
std::vector<Idiom> layer_idioms();
std::vector<Idiom> control_idioms();
std::vector<Idiom> exporter_idioms();
std::vector<Idiom> transformer_idioms();

// Applies up to `count` random idioms in a row.
Operand grow(Builder& builder, Operand x, int64_t count);

Program generate(uint64_t seed, bool for_fast_math);

}  // namespace tensoropt::fuzz
