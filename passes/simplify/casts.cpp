// A Cast into a type that holds every value loses nothing, so the Cast after it can start from the source.
#include "ir/node_queries.h"
#include "passes/rewrite/rewriter.h"
#include "passes/simplify/passes.h"

namespace tensoropt {
namespace {

Outcome resolve_cast_like(Node& cast, Rewriter& rewriter) {
  const ElemType to = cast.input(1).elem();
  if (to == ElemType::kUndefined) return declined();
  Attributes attributes = cast.attributes;
  attributes.push_back(Attribute::of_int("to", static_cast<int64_t>(to)));
  return rewriter.replace(cast, rewriter.emit(Op::Cast, {&cast.input(0)}, std::move(attributes)));
}

Outcome merge_casts(Node& cast, Rewriter& rewriter) {
  const Node* inner = producer_if(cast.input(0), Op::Cast);
  if (inner == nullptr || cast.version() < 6) return declined();
  const ElemType from = inner->input(0).elem();
  const ElemType middle = cast.input(0).elem();
  const ElemType to = cast.output().elem();
  const bool is_detour = is_half(middle) && is_float(from) && is_float(to) && !is_half(from) && !is_half(to);
  if (is_detour && rewriter.options().fast_math) return rewriter.replace(cast, rewriter.cast(inner->input(0), to));
  if (!is_number(to) || !holds_all_of(middle, from)) return declined("the first Cast may round or wrap");
  // Out of range, an integer wraps and a float does not.
  if (is_float(middle) && !is_float(from) && is_integer(to) && !holds_all_of(to, from)) return declined();
  return rewriter.replace(cast, rewriter.cast(inner->input(0), to));
}

}  // namespace

const Pass& casts_pass() {
  static const Pass kPass{
      "casts",
      "Turn CastLike into Cast, and merge Casts that lose nothing in between",
      {{"resolve-cast-like", {Op::CastLike}, resolve_cast_like}, {"merge-casts", {Op::Cast}, merge_casts}}};
  return kPass;
}

}  // namespace tensoropt
