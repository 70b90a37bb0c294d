#include <algorithm>

#include "passes/opset/convert.h"
#include "support/errors.h"
#include "support/text.h"

namespace tensoropt {
namespace {

bool asks_for(const Profile& profile, BroadcastForm form) {
  const auto in = [&](const Limits& limits) {
    return limits.broadcast == form || limits.constant_broadcast == form || limits.single_broadcast == form ||
           limits.channel_broadcast == form || limits.vector_broadcast == form;
  };
  return in(profile.limits) || std::ranges::any_of(profile.operators, [&](const auto& entry) {
           return in(entry.second.limits) || std::ranges::any_of(entry.second.operands, [&](const auto& operand) {
                    return in(operand.second.limits);
                  });
         });
}

struct Bound {
  int64_t opset;
  std::string cause;
};

}  // namespace

int64_t choose_opset(int64_t current, const Options& options, const Profile& profile) {
  if (options.opset && (*options.opset < 1 || *options.opset > newest_opset("")))
    throw InputError(cat("--opset must be from 1 to ", newest_opset(""), ", not ", *options.opset));
  const bool by_flag = profile.broadcast() == BroadcastForm::kFlag;
  const std::string target = cat("the target ", quote(profile.name));
  const std::string form_cause =
      options.broadcast ? cat("--broadcast ", kBroadcastForms[static_cast<size_t>(*options.broadcast)]) : target;

  Bound most{profile.max_opset.value_or(INT64_MAX), target};
  Bound least{0, form_cause};
  if (by_flag) {
    if (most.opset >= kLastOpsetWithBroadcastFlag) most = {kLastOpsetWithBroadcastFlag, form_cause};
  } else if (asks_for(profile, BroadcastForm::kExplicit)) {
    least = {kFirstOpsetWithExpand, profile.broadcast() == BroadcastForm::kExplicit ? form_cause : target};
  } else if (options.broadcast || asks_for(profile, BroadcastForm::kSameRank)) {
    least.opset = kLastOpsetWithBroadcastFlag + 1;
  }
  if (options.named_broadcast) least = {kFirstOpsetWithExpand, "--broadcast-op Broadcast"};

  if (profile.min_opset.value_or(0) > least.opset) least = {*profile.min_opset, target};
  const std::string needs_least = cat(least.cause, " needs opset ", least.opset, " or later");
  const std::string needs_most = cat(most.cause, " needs opset ", most.opset, " or earlier");
  if (least.opset > most.opset) throw InputError(cat(needs_least, ", but ", needs_most));
  if (options.opset) {
    if (*options.opset >= least.opset && *options.opset <= most.opset) return *options.opset;
    throw InputError(
        cat("--opset ", *options.opset, " cannot be met: ", *options.opset < least.opset ? needs_least : needs_most));
  }
  // The model has no standard operators.
  if (current == 0) return current;
  // A backend that does not ask for the flag broadcasts as NumPy does.
  if (profile.name != Profile().name) least.opset = std::max(least.opset, kLastOpsetWithBroadcastFlag + 1);
  return std::min(std::max(current, least.opset), most.opset);
}

}  // namespace tensoropt
