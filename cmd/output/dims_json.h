#pragma once

#include "cmd/output/json.h"
#include "ir/type.h"

namespace tensoropt {

// Numbers, and the text of the other dims; null for an unknown rank.
inline Json dims_json(const std::optional<Shape>& dims) {
  if (!dims) return nullptr;
  Json list = Json::array();
  for (const Dim dim : *dims) list.push_back(dim.is_constant() ? Json(dim.value()) : Json(to_string(dim)));
  return list;
}

}  // namespace tensoropt
