// A model that fails, with every value of one run, so that any part of it can run alone.
#pragma once

#include <span>
#include <unordered_map>
#include <unordered_set>

#include "backends/diagnose/lab.h"

namespace tensoropt::diagnosis {

using Nodes = std::vector<Node*>;

class Subject {
 public:
  // The model has no functions, and its shapes are inferred. Throws RunError.
  Subject(Specimen whole, Lab& lab);

  const Specimen& whole() const { return whole_; }
  // All that are not set aside.
  Nodes nodes() const;
  // No cut holds it from now on, and its results are given.
  void set_aside(const Node& node) { set_aside_.insert(&node); }
  // Whether cuts keep the dims that are no numbers.
  bool keeps_dynamic_dims = false;

  // What enters becomes an input with the reference's value, and what leaves an output. The cut moves past sizes and
  // what comes from constants, which backends treat differently, and past what the backend cannot carry.
  Specimen cut(std::span<Node* const> nodes) const;
  // Runs that cut. If it fails for where it was cut, it is cut anew.
  Symptom run(std::span<Node* const> nodes, std::string_view purpose, Specimen* ran = nullptr);

 private:
  std::unordered_set<const Node*> closure(std::span<Node* const> nodes) const;
  bool stays_inside(const Value& value, bool is_output) const;
  Value& entrance(Value& value, Specimen& part) const;
  ValueInfo declaration(const Value& value) const;

  Specimen whole_;
  Lab& lab_;
  std::unordered_map<const Value*, RunValue> trace_;
  // Computed from constants alone.
  std::unordered_set<const Value*> fixed_;
  std::unordered_set<const Node*> set_aside_;
};

// The name of its first result, by which it is known in every cut.
const std::string& key_of(const Node& node);

}  // namespace tensoropt::diagnosis
