#include "backends/bisect.h"

#include "backends/guarded_verification.h"
#include "ir/onnx/read.h"
#include "ir/onnx/write.h"
#include "passes/pipeline.h"
#include "support/errors.h"
#include "support/text.h"

namespace tensoropt {

std::optional<Culprit> bisect_rewrites(const std::string& input, const std::string& reference, Options options,
                                       VerifyOptions verify, int64_t rewrites) {
  Culprit latest;
  options.after_step = nullptr;
  options.after_edits = nullptr;
  options.explain = false;
  options.on_rewrite = [&](const Options::Rewrite& rewrite) {
    latest = {rewrite.number, std::string(rewrite.pass), std::string(rewrite.rule), rewrite.node};
  };
  const auto agrees_after = [&](int64_t count) {
    const auto model = read_model(input);
    options.stop_after = count;
    try {
      verify.lifted = optimize(*model, options).lifted;
    } catch (const ShapeError&) {
      // A dead node that cannot run is still there, so no rewrite of substance has been made.
      return true;
    }
    return verify_models_guarded(reference, StagedModel(*model, "").path(), verify).verdict ==
           Verification::Verdict::kEqual;
  };

  std::optional<Culprit> culprit;
  // The ends are one past what is known, so that both are tried if it comes to them.
  for (int64_t good = -1, bad = rewrites + 1; bad - good > 1;) {
    const int64_t middle = good + (bad - good) / 2;
    if (agrees_after(middle)) {
      good = middle;
    } else {
      bad = middle;
      culprit = middle > 0 ? std::optional(latest) : std::nullopt;
    }
  }
  return culprit;
}

std::string advice_on(const std::optional<Culprit>& culprit) {
  if (!culprit) return "no single rewrite is to blame; see whether --stop-after 0 differs too";
  return cat("the results agree until rewrite ", culprit->number, ", which is ", culprit->rule, " of the pass ",
             culprit->pass, ", on ", culprit->node, "; avoid it with --skip ", culprit->pass,
             ". Unless the difference is only rounding, for which there are --rtol and --atol, please report it");
}

}  // namespace tensoropt
