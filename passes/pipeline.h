// infer shapes -> simplify, to a fixed point -> legalize -> tidy -> check
#pragma once

#include <string>
#include <vector>

#include "ir/model.h"
#include "passes/rewrite/options.h"
#include "passes/rewrite/statistics.h"
#include "passes/target/audit.h"
#include "passes/target/finding.h"

namespace tensoropt {

struct Result {
  struct Explanation {
    std::string op;
    std::string node;
    std::string reason;
  };

  Statistics statistics;
  // What the target still refuses. If one of them is blocking, the model is right but not legal.
  std::vector<Finding> findings;
  int64_t opset_before = 0;
  int64_t opset_after = 0;
  // The inputs and outputs that became [1].
  std::vector<std::string> lifted;
  // With Options::explain: why each Expand and each reshape to or from a scalar is still there.
  std::vector<Explanation> explanations;

  // The nodes of which the profile says too little.
  std::vector<Finding> unjudged;

  struct Retyped {
    std::string name;
    bool is_output = false;
    ElemType from = ElemType::kUndefined;
    ElemType to = ElemType::kUndefined;
  };
  // With Options::retype_io.
  std::vector<Retyped> retyped;
  // With Options::float16: the nodes that still compute in float.
  std::vector<Explanation> kept_float;
  // What another flag would gain, and what a fusion assumed. A sentence each.
  std::vector<std::string> hints;

  bool is_legal() const;
};

// Optimizes the model and makes it legal for the target. Throws InputError for a fault of the model or the options.
Result optimize(Model& model, const Options& options = {});

// Makes the interface edits and infers shapes, with no rewrite: what check, report and shapes look at.
void analyze(Model& model, const Options& options);

// What the target refuses in an analyzed model, each with the way out that fits it.
std::vector<Finding> check(Model& model, const Options& options);

// The target's profile with the broadcast form that the options ask for.
Profile effective_profile(const Options& options);

}  // namespace tensoropt
