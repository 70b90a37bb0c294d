// Declares and parses one command's options. It fences in CLI11, which is slow to compile.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace tensoropt {

// Each variable must outlive parse(). Names are written "-o,--output".
class CommandLine {
 public:
  CommandLine(const std::string& program, const std::string& description, std::vector<std::string> arguments);
  CommandLine(const CommandLine&) = delete;
  CommandLine& operator=(const CommandLine&) = delete;
  ~CommandLine();

  // The heading in --help for the options that follow.
  void group(const std::string& title);
  void footer(const std::string& text);

  void positional(const std::string& name, std::string& value, const std::string& help, bool required = true);
  void positional(const std::string& name, std::vector<std::string>& values, const std::string& help);
  void flag(const std::string& names, bool& value, const std::string& help);
  void option(const std::string& names, const std::string& placeholder, std::string& value, const std::string& help);
  void option(const std::string& names, const std::string& placeholder, std::optional<int64_t>& value,
              const std::string& help);
  void option(const std::string& names, const std::string& placeholder, std::optional<double>& value,
              const std::string& help);
  // May be given several times. With `commas`, each is a list.
  void option(const std::string& names, const std::string& placeholder, std::vector<std::string>& values,
              const std::string& help, bool commas = false);
  // In any letter case; `value` gets the spelling in `choices`.
  void choice(const std::string& names, std::string& value, const std::vector<std::string>& choices,
              const std::string& help);

  // Adds -v and -q, and applies them. False if it printed the help or the version instead. Throws InputError.
  bool parse();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tensoropt
