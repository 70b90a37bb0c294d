// Headed tables, which the formats for reading share.
#pragma once

#include "cmd/output/table.h"

namespace tensoropt {

// The text is raw, as in a Cell.
struct Section {
  std::string title;
  Table table;  // left out if it has no rows
  std::vector<std::string> notes;
};

std::string sections_text(const std::vector<Section>& sections, bool may_colour = true);
std::string sections_markdown(const std::vector<Section>& sections);

}  // namespace tensoropt
