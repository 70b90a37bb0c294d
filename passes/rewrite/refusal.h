// Asking for the facts that a spelling needs.
#pragma once

#include <stdexcept>
#include <vector>

#include "ir/graph.h"

namespace tensoropt {

// Why a node cannot be written in some way.
class Refusal : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Each refuses if the fact is not known.
Value& needed_input(const Node& node, size_t index);
const Shape& needed_shape(const Value& value);
Ints needed_dims(const Value& value);
int64_t needed_size(const Value& value, size_t axis);
ElemType needed_elem(const Value& value);
size_t needed_axis(int64_t axis, size_t rank);
Ints needed_ints(const Node& node, size_t input);
std::vector<double> needed_numbers(const Node& node, size_t input);
bool is_empty_vector(const Value& value);
// An input of a function has no type where some call omits it.
void refuse_maybe_omitted_inputs(const Node& node);

}  // namespace tensoropt
