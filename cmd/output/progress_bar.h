#pragma once

namespace tensoropt {

// Once the work has taken half a second, shows on standard error what report_progress is told.
// Does nothing, and returns false, with -q or if that is no terminal.
bool show_progress();
// Where it is no terminal, as in CI: from now on, work that takes seconds logs lines at growing intervals.
void log_progress();

// To be called before anything else is printed.
void erase_progress();

}  // namespace tensoropt
