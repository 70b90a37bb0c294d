// The standard streams, and what is at their other end.
#pragma once

#include <cstddef>

namespace tensoropt {

inline constexpr int kStandardOutput = 1;
inline constexpr int kStandardError = 2;

// One that understands escape sequences.
bool is_terminal(int descriptor);
size_t terminal_width(int descriptor);
// Whether it is a pipe that its reader has closed.
bool has_lost_its_reader(int descriptor);

}  // namespace tensoropt
