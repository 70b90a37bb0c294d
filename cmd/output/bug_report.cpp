#include "cmd/output/bug_report.h"

#include "support/system.h"
#include "support/text.h"

namespace tensoropt {

std::string bug_report(std::string_view cause) {
  static const std::string kCommand = printable(join(program_arguments(), " "));
  return cat("internal error: ", printable(cause),
             "\nThis is a bug in tensoropt " TENSOROPT_VERSION
             ". Please report it with the model and this command:\n  ",
             kCommand);
}

}  // namespace tensoropt
