// Einsum, one pair of operands at a time.
#include "passes/lower/formulas.h"

namespace tensoropt {
namespace {

// A tensor with a label for each axis. The axes of an ellipsis have labels below 'A'.
struct Labelled {
  Value* value;
  std::string labels;

  bool has(char label) const { return labels.find(label) != std::string::npos; }
  Extent size(char label) const { return extent(*value, static_cast<int64_t>(labels.find(label))); }

  Extents sizes(std::string_view some) const {
    Extents all;
    for (const char label : some) all.push_back(size(label));
    return all;
  }

  Value& ordered(Builder& b, std::string_view wanted) const {
    Ints order;
    for (const char label : wanted) order.push_back(static_cast<int64_t>(labels.find(label)));
    return b.transpose(*value, order);
  }
};

std::string with_ellipsis(std::string term, size_t axes) {
  std::string labels;
  for (size_t left = axes; left > 0; --left) labels += static_cast<char>('A' - left);
  const size_t at = term.find("...");
  return at == std::string::npos ? term : term.replace(at, 3, labels);
}

void take_diagonals(Builder& b, Labelled& x) {
  for (size_t axis = 0; axis < x.labels.size();) {
    const size_t twin = x.labels.find(x.labels[axis], axis + 1);
    if (twin == std::string::npos) {
      ++axis;
      continue;
    }
    Value& paired = move_axis(b, *x.value, twin, axis + 1);
    const Extent size = extent(paired, axis);
    Value& merged = reshape(b, paired, extents(paired, 0, axis) + Extents{size * size} + extents(paired, axis + 2));
    x.value = &b.gather(merged, b.mul(positions(b, size), (size + 1).scalar(b)), axis);
    x.labels.erase(twin, 1);
  }
}

void sum_all_but(Builder& b, Labelled& x, std::string_view needed) {
  Ints axes = axis_range(0, x.labels.size());
  std::erase_if(axes, [&](int64_t axis) { return needed.find(x.labels[axis]) != std::string::npos; });
  if (axes.empty()) return;
  x.value = &b.reduce(Op::ReduceSum, *x.value, axes, false);
  std::erase_if(x.labels, [&](char label) { return needed.find(label) == std::string::npos; });
}

// `needed` are the labels that later operands or the result have.
Labelled contract(Builder& b, Labelled x, Labelled y, const std::string& needed) {
  sum_all_but(b, x, needed + y.labels);
  sum_all_but(b, y, needed + x.labels);
  std::string batch, rows, inner, columns;
  for (const char label : x.labels)
    (!y.has(label) ? rows : (needed.find(label) != std::string::npos ? batch : inner)) += label;
  for (const char label : y.labels) {
    if (!x.has(label)) columns += label;
  }
  // An axis of size 1 stretches, even one that is summed.
  const Extents summed = broadcast(x.sizes(inner), y.sizes(inner));
  Value& wide_x = expand(b, x.ordered(b, batch + rows + inner), x.sizes(batch + rows) + summed);
  Value& wide_y = expand(b, y.ordered(b, batch + inner + columns), y.sizes(batch) + summed + y.sizes(columns));
  Value& left = reshape(b, wide_x, x.sizes(batch) + Extents{product(x.sizes(rows)), product(summed)});
  Value& right = reshape(b, wide_y, y.sizes(batch) + Extents{product(summed), product(y.sizes(columns))});
  Value& result = inner.empty() ? b.mul(left, right) : b.matmul(left, right);
  return {&reshape(b, result, extents(result, 0, batch.size()) + x.sizes(rows) + y.sizes(columns)),
          batch + rows + columns};
}

Spelled einsum_by_matmul(const Node& node, Builder& b) {
  std::string equation(node.string_attr("equation"));
  std::erase(equation, ' ');
  const size_t arrow = equation.find("->");
  const std::vector<std::string> terms = split(equation.substr(0, arrow), ',');
  if (terms.size() != node.inputs().size()) throw Refusal("its equation does not fit its operands");
  std::vector<Labelled> operands;
  size_t widest = 0;
  for (size_t i = 0; i < terms.size(); ++i) {
    const size_t named = with_ellipsis(terms[i], 0).size();
    const size_t hidden = std::max(rank_of(node.input(i)), named) - named;
    widest = std::max(widest, hidden);
    Labelled& operand = operands.emplace_back(&node.input(i), with_ellipsis(terms[i], hidden));
    if (operand.labels.size() != node.input(i).rank() || hidden > 16)
      throw Refusal("its equation does not fit its operands");
    take_diagonals(b, operand);
  }
  std::string result = with_ellipsis(arrow == std::string::npos ? "..." : equation.substr(arrow + 2), widest);
  // With no arrow, the labels that occur once, in order.
  for (char label = 'A'; arrow == std::string::npos && label <= 'z'; ++label) {
    if (std::ranges::count(equation, label) == 1) result += label;
  }
  Labelled all = operands[0];
  for (size_t i = 1; i < operands.size(); ++i) {
    std::string needed = result;
    for (size_t later = i + 1; later < operands.size(); ++later) needed += operands[later].labels;
    all = contract(b, all, operands[i], needed);
  }
  sum_all_but(b, all, result);
  if (!std::ranges::is_permutation(all.labels, result)) throw Refusal("its equation does not fit its operands");
  return all.ordered(b, result);
}

}  // namespace

void add_einsum_lowerings(Lowerings& table) {
  table.insert(table.end(), {
                                {"einsum-by-matmul",
                                 {"Einsum"},
                                 einsum_by_matmul,
                                 kRoundsAndZero,
                                 "Transpose, Reshape and MatMul for each pair; ReduceSum; Gather for a diagonal"},
                            });
}

}  // namespace tensoropt
