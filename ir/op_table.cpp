#include "ir/op_table.h"

#include <algorithm>
#include <array>

namespace tensoropt {
namespace {

struct Row {
  std::string_view name;
  std::string_view roles = "d";
  int traits = 0;
  int least_rank = 0;
  int broadcasts_since = 0;
};

constexpr std::array<Row, kOpCount> kRows{{
    {},
    {},
#define OP(name, ...) {#name, __VA_ARGS__},
#include "ir/op_table.def"
#undef OP
}};
static_assert(std::ranges::is_sorted(kRows, {}, &Row::name));

const Row& row(Op op) { return kRows[static_cast<size_t>(op)]; }

}  // namespace

Op find_op(std::string_view name) {
  const auto* found = std::ranges::lower_bound(kRows, name, {}, &Row::name);
  return found != kRows.end() && found->name == name ? static_cast<Op>(found - kRows.begin()) : Op::kUnknown;
}

std::string_view name_of(Op op) { return row(op).name; }

bool is_among(Op op, std::initializer_list<Op> ops) { return std::ranges::count(ops, op) > 0; }

bool has_trait(Op op, Trait trait) { return (row(op).traits & trait) != 0; }

bool predates_broadcasting(Op op, int64_t opset) { return opset < row(op).broadcasts_since; }

Role operand_role(Op op, size_t input, int64_t opset) {
  if (predates_broadcasting(op, opset)) return Role::kData;
  const std::string_view roles = row(op).roles;
  return static_cast<Role>(roles[std::min(input, roles.size() - 1)]);
}

int least_rank(Op op) { return row(op).least_rank; }

}  // namespace tensoropt
