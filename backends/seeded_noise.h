// Two models with random operators can be compared only if both draw the same numbers.
#pragma once

#include "ir/model.h"

namespace tensoropt {

// Whether some node draws random numbers. A Dropout that cannot be in training mode does not.
bool has_noise(Model& model);
// Gives each draw a seed of its own, and the same one in both models. Draws are paired by name, then in order.
// Functions are inlined, since each call draws anew.
void seed_noise_alike(Model& reference, Model& candidate);

}  // namespace tensoropt
