// Works on one failing part at a time: lays the blame, learns a clause and tries its cure.
#pragma once

#include <set>

#include "backends/diagnose/diagnosis.h"
#include "backends/diagnose/subject.h"

namespace tensoropt::diagnosis {

class Healer {
 public:
  Healer(const Options& options, Lab& lab, LearnedProfile& profile, std::vector<Fault>& faults);

  // Deals with the faults among the subject's nodes until the profile has a new cure, and returns whether it has.
  // Nodes that nothing cures are set aside.
  bool heal(Subject& subject, int depth = 0);
  // The user's options for the profile as it is now.
  Options options() const;

 private:
  struct Attempt {
    Specimen specimen;
    Result result;
    // The outermost spelling, and all of them; empty if the node is still refused.
    std::string spelling;
    std::string story;
    Symptom symptom;
  };

  bool treat(Subject& subject, const Nodes& nodes, int depth);
  const Node& blame(const Specimen& specimen, const Nodes& chosen);
  Attempt attempt(const Specimen& specimen, const std::string& op);
  bool cure(size_t fault, size_t lesson, int depth);
  bool cure_by_key(size_t fault);

  Options options_;
  Lab& lab_;
  LearnedProfile& profile_;
  std::vector<Fault>& faults_;
  // The kinds of node for which a clause has been learned. Should one fail again, no second clause would help.
  std::set<std::string> treated_;
};

// For approximations, as a share of an output's largest value.
double allowance_for(const Result& result);

}  // namespace tensoropt::diagnosis
