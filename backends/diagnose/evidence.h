// From a few nodes that fail to the clauses that describe the fault.
#pragma once

#include "backends/diagnose/learned_profile.h"
#include "backends/diagnose/subject.h"

namespace tensoropt::diagnosis {

// "Conv(float[1,3,8,8], constant float[4,3,3,3])"
std::string signature_of(const Node& node);

// Runs variations of `origin`, and the subject's other nodes of its operator. The first lesson covers `origin`, and
// any others the failing nodes of the subject that it leaves out.
std::vector<Lesson> lessons_from(const Example& origin, const Symptom& symptom, Subject& subject, Lab& lab);

}  // namespace tensoropt::diagnosis
