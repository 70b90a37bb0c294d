// Which fused operators a rule may bring in.
#include "passes/rewrite/rewriter.h"

namespace tensoropt {

bool Rewriter::can_fuse(Op op) {
  if (legality_.shuns(name_of(op)) || !legality_.has_operator(op)) return false;
  if (can_emit(op)) return true;
  const int64_t most = std::min(legality_.profile().max_opset.value_or(INT64_MAX), final_opset_);
  if (const int64_t first = schema_history("", name_of(op)).front().since; first > opset_ && first <= most)
    ++statistics_.missed_fusions[std::string(name_of(op))];
  return false;
}

bool Rewriter::awaits(Op op) const {
  return !legality_.shuns(name_of(op)) && legality_.has_operator(op) &&
         schema_history("", name_of(op)).front().since <= awaited_opset_;
}

bool Rewriter::prefers(std::string_view op) const {
  // A function would need an import of its own.
  return op.starts_with("com.microsoft.") && legality_.prefers(op) && next().graph().root().function == nullptr;
}

}  // namespace tensoropt
