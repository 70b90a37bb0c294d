#pragma once

#include "backends/diagnose/subject.h"

namespace tensoropt::diagnosis {

// Few nodes on which the backend fails, from `nodes` on which it does. They keep their order.
Nodes isolate(Subject& subject, Nodes nodes);

// Each subgraph of a specimen's last node as a model of its own, on the values of its first trip.
std::vector<Specimen> bodies_of(const Specimen& specimen, const Node& control);

}  // namespace tensoropt::diagnosis
