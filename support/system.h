// The calls that Linux and macOS spell differently. Those that a signal handler needs do not allocate.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <utility>
#include <vector>

#include "support/file.h"

namespace tensoropt {

#ifdef __APPLE__
inline constexpr const char* kRuntimeLibrary = "libonnxruntime.1.dylib";
#else
inline constexpr const char* kRuntimeLibrary = "libonnxruntime.so.1";
#endif

// The ends to read and to write. Commands do not inherit them.
std::pair<FileHandle, FileHandle> make_pipe();
// This process gets SIGTERM when its parent ends.
void end_with_parent();
char** environment_variables();
std::filesystem::path program_path();
std::vector<std::string> program_arguments();
// Appends to `to` without passing through memory, as far as the system can. Returns how many bytes that was.
uint64_t copy_in_kernel(int from, uint64_t offset, uint64_t size, int to);
// Without allocating.
void for_each_entry(int folder, void (*visit)(int folder, const char* name));

}  // namespace tensoropt
