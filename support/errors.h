#pragma once

#include <stdexcept>

namespace tensoropt {

// The user's files or options are at fault. Exit status 2.
class InputError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// A node can never run on the shapes that reach it.
class ShapeError : public InputError {
 public:
  using InputError::InputError;
};

// tensoropt broke one of its own invariants. Exit status 3.
class InternalError : public std::logic_error {
 public:
  using std::logic_error::logic_error;
};

}  // namespace tensoropt
