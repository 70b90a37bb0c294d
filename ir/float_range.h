#pragma once

#include <limits>

#include "ir/elem_type.h"

namespace tensoropt {

// Of a float type. It is the bound that a Clip has when it is given none, so even then it stops an infinity.
inline double largest_finite(ElemType elem) {
  switch (elem) {
    case ElemType::kFloat16: return 65504;
    case ElemType::kBfloat16: return 0x1.fep127;
    case ElemType::kFloat: return std::numeric_limits<float>::max();
    default: return std::numeric_limits<double>::max();
  }
}

}  // namespace tensoropt
