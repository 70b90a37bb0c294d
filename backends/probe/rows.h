// The short form in which the tables of cases are written.
#pragma once

#include "backends/probe/case.h"

namespace tensoropt::probe {

// An argument is a letter for its type, in upper case for a constant: f float, p positive float, i int64, n int32,
// u uint8, c int8, b bool, h float16. Then come its dims, or * for the shape under test, and perhaps its values.
// "-" is omitted, and a "!" in front is for the table's own use.
struct Row {
  std::string_view operators;
  std::string_view arguments;
  std::string_view attributes;
  int opset = 0;
};

Case case_of(const Row& row, Op op);

}  // namespace tensoropt::probe
