#include "cmd/output/section.h"

#include "cmd/output/escape.h"
#include "support/text.h"

namespace tensoropt {

std::string sections_text(const std::vector<Section>& sections, bool may_colour) {
  std::vector<std::string> blocks;
  for (const Section& section : sections) {
    blocks.push_back(escape_for_log(section.title) + '\n');
    if (!section.table.rows.empty())
      blocks.push_back(may_colour ? render_text(section.table) : render_plain_text(section.table));
    if (!section.table.rows.empty() && !section.notes.empty()) blocks.emplace_back();
    for (const std::string& note : section.notes) blocks.back() += escape_for_log(note) + '\n';
  }
  return join(blocks, "\n");
}

std::string sections_markdown(const std::vector<Section>& sections) {
  std::vector<std::string> blocks;
  for (const Section& section : sections) {
    blocks.push_back(cat("## ", escape_for_markdown(section.title), '\n'));
    if (!section.table.rows.empty()) blocks.push_back(render_markdown(section.table));
    for (const std::string& note : section.notes) blocks.push_back(escape_for_markdown(note) + '\n');
  }
  return join(blocks, "\n");
}

}  // namespace tensoropt
