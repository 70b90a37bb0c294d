// The Scatters, each seen as writing rows into a matrix.
#include "passes/lower/formulas.h"
#include "passes/lower/places.h"
#include "passes/rewrite/folding.h"

namespace tensoropt {
namespace {

struct Updates {
  Value& data;     // [n, width]
  Value& updates;  // [m, width]
  Value& places;   // [m]
};

// For each batch, the run of the cache that is written.
Updates cache_rows(const Node& node, Builder& b) {
  Value& cache = node.input(0);
  const size_t axis = axis_of(node, cache);
  const Extent batch = extent(cache, 0), between = product(extents(cache, 1, axis)), length = extent(cache, axis);
  const Extent written = extent(node.input(1), axis), width = product(extents(cache, axis + 1));
  Value* steps = &positions(b, written);
  if (Value* starts = node.optional_input(2)) steps = &b.add(reshape(b, *starts, {batch, 1, 1}), *steps);
  if (node.string_attr("mode") == "circular") steps = &b.binary(Op::Mod, *steps, length.scalar(b));
  Value& places =
      b.add(reshape(b, b.mul(positions(b, batch * between), length.scalar(b)), {batch, between, 1}), *steps);
  const Extent count = batch * between * written;
  return {reshape(b, cache, {batch * between * length, width}), reshape(b, node.input(1), {count, width}),
          reshape(b, places, {count})};
}

Updates rows_of(const Node& node, Builder& b) {
  if (node.op == Op::TensorScatter) return cache_rows(node, b);
  Value& data = node.input(0);
  Value& indices = node.input(1);
  const bool by_element = node.op != Op::ScatterND;
  Value& places =
      by_element ? element_places(b, data, indices, axis_of(node, data)) : slice_places(b, data, indices, 0);
  const size_t indexed = by_element ? rank_of(data) : static_cast<size_t>(extent(indices, -1).fixed());
  const Extent count = product(extents(indices, 0, rank_of(indices) - (by_element ? 0 : 1)));
  const Extent width = product(extents(data, indexed));
  return {reshape(b, data, {product(extents(data, 0, indexed)), width}), reshape(b, node.input(2), {count, width}),
          reshape(b, places, {count})};
}

std::string reduction_of(const Node& node) { return std::string(node.string_attr("reduction", "none")); }

Value& scattered(Builder& b, Op op, const Updates& rows, const std::string& reduction) {
  Value& column = b.unsqueeze(rows.places, {1});
  Value& indices = op == Op::ScatterND ? column : expand(b, column, extents(rows.updates));
  return b.emit(op, {&rows.data, &indices, &rows.updates},
                reduction == "none" ? Attributes() : Attributes{Attribute::of_string("reduction", reduction)});
}

Spelled scatter_by_other(const Node& node, Builder& b) {
  if (reduction_of(node) == "mean") return {};
  return reshape(b,
                 scattered(b, node.op == Op::ScatterND ? Op::ScatterElements : Op::ScatterND, rows_of(node, b),
                           reduction_of(node)),
                 extents(node.input(0)));
}

Spelled scatter_mean_by_add(const Node& node, Builder& b) {
  if (reduction_of(node) != "mean") return {};
  const Updates rows = rows_of(node, b);
  const auto ones = [&](Value& like) -> Value& {
    return expand(b, b.scalar(needed_elem(like), 1), {extent(like, 0), 1});
  };
  Value& counts = scattered(b, Op::ScatterND, {ones(rows.data), ones(rows.updates), rows.places}, "add");
  Value* sums = &scattered(b, Op::ScatterND, rows, "add");
  // An integer mean is rounded down.
  if (!holds_floats(*sums)) sums = &b.sub(*sums, b.binary(Op::Mod, *sums, counts));
  return reshape(b, b.div(*sums, counts), extents(node.input(0)));
}

// [n, m]: whether an update goes to a row.
Value& hits(Builder& b, const Updates& rows) {
  return b.equal(b.unsqueeze(positions(b, extent(rows.data, 0)), {1}), rows.places);
}

// For each row, its own number, or n and that of the last update that goes there.
Value& sources(Builder& b, const Updates& rows) {
  const Extent count = extent(rows.data, 0);
  if (const Value* fixed = count.dim().is_constant() ? fold_now(rows.places, b) : nullptr) {
    limit_elements(count * 8);
    Ints table = axis_range(0, static_cast<size_t>(count.fixed()));
    int64_t next = count.fixed();
    for (const int64_t place : fixed->constant()->ints()) {
      if (place < 0 || place >= count.fixed()) throw Refusal("an index is out of range");
      table[place] = next++;
    }
    return b.ints(table);
  }
  limit_elements(count * extent(rows.places, 0));
  Value& numbers = b.add(positions(b, extent(rows.places, 0)), count.scalar(b));
  Value& candidates =
      b.concat({&b.unsqueeze(positions(b, count), {1}), &b.mul(b.cast(hits(b, rows), ElemType::kInt64), numbers)}, 1);
  return b.reduce(Op::ReduceMax, candidates, {1}, false);
}

Spelled scatter_by_gather(const Node& node, Builder& b) {
  if (reduction_of(node) != "none" || node.input(0).elem() == ElemType::kString) return {};
  const Updates rows = rows_of(node, b);
  return reshape(b, b.gather(b.concat({&rows.data, &rows.updates}), sources(b, rows), 0), extents(node.input(0)));
}

// Each row is reduced with all updates, and one that goes elsewhere counts as neutral.
Spelled scatter_by_reduction(const Node& node, Builder& b) {
  const std::string reduction = reduction_of(node);
  if (reduction == "none" || reduction == "mean") return {};
  const Updates rows = rows_of(node, b);
  limit_elements(extent(rows.data, 0) * product(extents(rows.updates)));
  const Op op = reduction == "add"
                    ? Op::ReduceSum
                    : (reduction == "mul" ? Op::ReduceProd : (reduction == "max" ? Op::ReduceMax : Op::ReduceMin));
  const bool picks = op == Op::ReduceMax || op == Op::ReduceMin;
  if (picks) assume_no_nan(b, node.input(2));
  Value& own = b.unsqueeze(widened(b, rows.data), {1});
  Value& spread = select(b, b.unsqueeze(hits(b, rows), {2}), widened(b, rows.updates),
                         picks ? Quantity(own) : Quantity(op == Op::ReduceSum ? -0.0 : 1));
  return reshape(b, b.cast(b.reduce(op, b.concat({&own, &spread}, 1), {1}, false), rows.data.elem()),
                 extents(node.input(0)));
}

}  // namespace

void add_scatter_lowerings(Lowerings& table) {
  table.insert(table.end(), {
                                {"scatter-by-other",
                                 {"Scatter", "ScatterElements", "ScatterND", "TensorScatter"},
                                 scatter_by_other,
                                 kExact,
                                 "ScatterND or ScatterElements on the flattened data"},
                                {"scatter-by-gather",
                                 {"Scatter", "ScatterElements", "ScatterND", "TensorScatter"},
                                 scatter_by_gather,
                                 kExact,
                                 "Gather from the data and the updates, joined",
                                 "No reduction. Computed indices take n times m elements"},
                                {"scatter-by-reduction",
                                 {"ScatterElements", "ScatterND"},
                                 scatter_by_reduction,
                                 kRoundsAndZero,
                                 "Equal, Where and a reduction",
                                 "It takes n times m elements"},
                                {"scatter-mean-by-add",
                                 {"ScatterElements", "ScatterND"},
                                 scatter_mean_by_add,
                                 kRounds,
                                 "Two Scatters that add, and Div",
                                 "The reduction `mean`"},
                            });
}

}  // namespace tensoropt
