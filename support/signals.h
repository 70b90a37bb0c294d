// What the program does when it is asked to end, or crashes: it leaves no unfinished file and no command behind.
#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace tensoropt {

// The handler of such a signal.
void clean_up_and_die(int signal);
// For Ctrl-C and the like. A closed pipe and a file size limit become failed writes.
void clean_up_when_ended();
// `message` gives the text for standard error from the cause, such as "segmentation fault".
void report_crashes(const std::function<std::string(std::string_view cause)>& message, int exit_status);
// On a thread of its own, which leaves Ctrl-C to the one that writes files.
void run_in_background(void (*work)());

}  // namespace tensoropt
