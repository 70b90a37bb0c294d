// A range that holds every element of a value.
#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <string>

#include "ir/graph.h"

namespace tensoropt {

struct Interval {
  double low = -HUGE_VAL;
  double high = HUGE_VAL;
  // No element has a fraction. A float may still be NaN, of which no Cast to an integer has a defined result.
  bool is_whole = false;

  static Interval whole(double low, double high) { return {low, high, true}; }
  // Of a float type, anything.
  static Interval of_type(ElemType elem);

  double magnitude() const { return std::max(std::abs(low), std::abs(high)); }
  bool lies_in(const Interval& outer) const {
    return low >= outer.low && high <= outer.high && (is_whole || !outer.is_whole);
  }
  // Whether each element is a whole number that the type holds exactly.
  bool fits(ElemType elem) const;
  bool operator==(const Interval&) const = default;
};

Interval hull(const Interval& a, const Interval& b);
Interval meet(const Interval& a, const Interval& b);
Interval operator+(const Interval& a, const Interval& b);
Interval operator-(const Interval& a);
Interval operator*(const Interval& a, const Interval& b);
// "from 0 to 511"
std::string to_string(const Interval& interval);

// What a rule may ask.
struct IntervalContext {
  std::function<Interval(const Value&)> of;
  // Of a dim, or of a count of elements.
  std::function<Interval(Dim)> size;
};
// The result as in exact arithmetic, before any wrapping. Not for nodes with subgraphs.
Interval result_interval(const Node& node, size_t output, const IntervalContext& context);

// Whether each element of the first results is an element of an operand of their type, or 0.
bool only_moves_elements(const Node& node);

}  // namespace tensoropt
