#pragma once

#include <string>
#include <vector>

namespace tensoropt {

// What the completion scripts call, before the words of the line up to the cursor.
inline constexpr const char* kCandidatesCommand = "__complete";

// What the last word may become. The first line says what the shell adds by itself: "files", "folders" or "nothing".
// Each further line has a whole word, a tab and a description.
std::string completion_candidates(std::vector<std::string> words);

}  // namespace tensoropt
