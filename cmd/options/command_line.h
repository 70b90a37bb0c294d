// Declares and parses one command's options. It fences in CLI11, which is slow to compile.
#pragma once

#include <map>
#include <optional>
#include <set>

#include "cmd/options/option.h"

namespace tensoropt {

// Each variable must outlive parse(). Names are written "-o,--output". A returned Option& lasts until the next one.
class CommandLine {
 public:
  struct Invocation {
    std::string command;  // as a configuration file names it
    std::string program;  // as --help names it
    std::string description;
    std::vector<std::string> arguments;
    // One configuration file serves all commands, so it is checked against the options of all.
    std::function<std::vector<CommandOptions>()> all_options;
  };
  explicit CommandLine(Invocation invocation) : invocation_(std::move(invocation)) {}
  // What a command declares, without running it. These options cannot take values.
  static std::vector<Option> options_of(int (*command)(CommandLine&));

  // The heading in --help for the options that follow.
  void group(const std::string& title) { group_ = title; }
  void footer(const std::string& text) { footer_ = text; }

  Option& positional(const std::string& name, std::string& value, const std::string& help, bool required = true);
  Option& positional(const std::string& name, std::vector<std::string>& values, const std::string& help);
  Option& flag(const std::string& names, bool& value, const std::string& help);
  // `take` may throw InputError.
  Option& option(const std::string& names, const std::string& placeholder, std::function<void(const std::string&)> take,
                 const std::string& help);
  Option& option(const std::string& names, const std::string& placeholder, std::string& value, const std::string& help);
  Option& option(const std::string& names, const std::string& placeholder, std::optional<int64_t>& value,
                 const std::string& help);
  Option& option(const std::string& names, const std::string& placeholder, std::optional<double>& value,
                 const std::string& help);
  // May be given several times. With `commas`, each is a list.
  Option& option(const std::string& names, const std::string& placeholder, std::vector<std::string>& values,
                 const std::string& help, bool commas = false);
  // In any letter case; `value` gets the spelling in `choices`.
  Option& choice(const std::string& names, std::string& value, const std::vector<std::string>& choices,
                 const std::string& help);
  // Adds --config.
  void allow_config_file();

  // Adds -v and -q, and applies them. False if the command is to do no more, as after --help. Throws InputError.
  bool parse();

  // After parsing: those on the command line itself, and whether one is there or in the configuration file.
  std::vector<const Option*> typed_options() const;
  bool is_given(const std::string& name) const { return typed_.contains(name) || configured_.contains(name); }
  // After parsing: what an option that names files was given, in either place.
  std::vector<std::string> files_of(const std::string& name) const;

 private:
  // CLI11 has --help under this heading.
  static constexpr const char* kMainGroup = "OPTIONS";

  CommandLine() = default;
  bool parse_arguments();

  std::optional<Invocation> invocation_;
  std::vector<Option> options_;
  std::string group_ = kMainGroup;
  std::string footer_;
  bool is_verbose_ = false;
  bool is_quiet_ = false;
  std::optional<std::string> config_path_;
  std::map<std::string, std::vector<std::string>> typed_;
  std::set<std::string> configured_;
  std::map<std::string, std::vector<std::string>> files_;
};

}  // namespace tensoropt
