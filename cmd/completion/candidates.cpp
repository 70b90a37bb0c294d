#include "cmd/completion/candidates.h"

#include <algorithm>

#include "cmd/commands.h"
#include "support/text.h"

namespace tensoropt {
namespace {

struct Candidates {
  std::string typed;
  Option::Path paths = Option::Path::kNone;
  std::string lines;

  void offer(const std::string& word, const std::string& description = "") {
    if (word.starts_with(typed)) lines += cat(word, '\t', description, '\n');
  }

  // The value starts at `start` in the typed word.
  void offer_values(const Option& option, size_t start) {
    paths = option.path;
    if (!option.words) return;
    if (const size_t comma = typed.rfind(','); option.takes_commas && comma != std::string::npos) start = comma + 1;
    for (const std::string& word : option.words()) offer(typed.substr(0, start) + word);
  }
};

void find_candidates(std::vector<std::string> before, Candidates& found) {
  std::vector<std::string> with_a_word = before;
  with_a_word.emplace_back("word");
  const bool may_be_command = place_of_command(with_a_word) == before.size();
  const std::vector<Option> options = CommandLine::options_of(take_command(before).run);
  const bool options_ended = std::ranges::count(before, "--") > 0;
  if (const Option* option = options_ended || before.empty() ? nullptr : option_with_value(options, before.back())) {
    found.offer_values(*option, 0);
  } else if (options_ended || !found.typed.starts_with('-')) {
    const auto positional = std::ranges::find_if(options, &Option::is_positional);
    if (positional != options.end()) found.offer_values(*positional, 0);
    if (!may_be_command) return;
    for (const Command& command : named_commands()) found.offer(command.name, command.summary);
  } else if (const size_t equals = found.typed.find('='); equals != std::string::npos) {
    const Option* joined = option_with_value(options, found.typed.substr(0, equals));
    if (joined != nullptr) found.offer_values(*joined, equals + 1);
  } else {
    for (const Option& each : options) {
      if (!each.is_positional) found.offer("--" + each.name, each.help);
    }
    found.offer("--help", "Print the options");
    found.offer("--version", "Print the version");
  }
}

}  // namespace

std::string completion_candidates(std::vector<std::string> words) {
  if (words.empty()) words.emplace_back();
  Candidates found{words.back()};
  words.pop_back();
  find_candidates(std::move(words), found);
  const char* paths = found.paths == Option::Path::kFile ? "files" : "folders";
  return cat(found.paths == Option::Path::kNone ? "nothing" : paths, '\n', found.lines);
}

}  // namespace tensoropt
