// The runs that --float16 needs.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "ir/model.h"
#include "ir/runtime/session.h"

namespace tensoropt {

// Its relative L2 error, where a model was converted to float16.
inline constexpr double kHalfTolerance = 0.01;

// Of each float value of the main graph, by name, over runs on these .npz files. Throws InputError.
std::map<std::string, double> observe_magnitudes(Model& model, const std::vector<std::string>& input_files);

// Describes the first node of `candidate` whose result strays from that of the same name in `reference`; "" if none
// does. It adds outputs to both. `feed` suits the reference.
std::string first_stray_node(Model& reference, Model& candidate, const Feed& feed);

}  // namespace tensoropt
