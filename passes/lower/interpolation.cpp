#include "passes/lower/interpolation.h"

namespace tensoropt {

Value& linear_weight(Builder& b, Value& distance) { return b.relu(b.sub(1, b.abs(distance))); }

Value& cubic_weight(Builder& b, Value& distance, double a) {
  Value& d = b.min(b.abs(distance), 2);
  Value& near = b.add(b.mul(b.mul(b.sub(b.mul(d, a + 2), a + 3), d), d), 1);
  Value& far = b.mul(b.sub(b.mul(b.add(b.mul(b.sub(d, 5), d), 8), d), 4), a);
  return b.where(b.less(d, 1), near, far);
}

}  // namespace tensoropt
