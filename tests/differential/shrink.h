// Makes a failing model small, and finds the rewrite that is to blame.
#pragma once

#include "tests/differential/trial.h"

namespace tensoropt::fuzz {

struct Failure {
  Program program;
  Setup setup;
  Fault fault;
};

// The rule after which the fault first shows; empty if no single rewrite brings it about.
std::string guilty_rule(const Failure& failure);

// Drops outputs, nodes and flags for as long as a fault of the same kind stays.
Failure shrink(Failure failure);

}  // namespace tensoropt::fuzz
