// What a file says about itself, read from the fields that tensoropt only carries along.
#pragma once

#include <map>
#include <string>

#include "ir/model.h"

namespace tensoropt {

// By ONNX's name for the field, as "producer_name"; a property is "metadata_props.KEY". An empty field is left out.
using Metadata = std::map<std::string, std::string>;

// With the main graph's, as "graph.name".
Metadata metadata_of(const Model& model);
Metadata metadata_of(const Node& node);
Metadata metadata_of(const ValueInfo& info);

}  // namespace tensoropt
