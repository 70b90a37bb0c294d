// One option of a command. The parser, --help, the configuration file and completion all work from these.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace tensoropt {

struct Option {
  enum class Type : uint8_t { kFlag, kText, kInteger, kNumber, kList };
  enum class Path : uint8_t { kNone, kFile, kFolder };
  using Words = std::function<std::vector<std::string>()>;

  Type type = Type::kText;
  std::string name;    // "output", or "MODEL" for a positional argument
  std::string letter;  // "o"
  std::string placeholder;
  std::string help;
  std::string group;
  bool is_positional = false;
  bool is_required = false;
  bool takes_commas = false;
  bool* flag = nullptr;
  std::function<void(const std::string&)> take;

  Path path = Path::kNone;
  Words words;
  char name_separator = 0;
  std::string empty_list;
  std::string rival;
  bool is_shared = true;
  bool is_single = false;

  Option& file() {
    path = Path::kFile;
    return *this;
  }
  Option& folder() {
    path = Path::kFolder;
    return *this;
  }
  // Values that are known by name. They are not paths, even if other values are.
  Option& offers(Words known) {
    words = std::move(known);
    return *this;
  }
  // Each value is NAME, the separator and the rest, so a configuration file can give a table.
  Option& by_name(char separator) {
    name_separator = separator;
    return *this;
  }
  // The value that [] stands for in a configuration file.
  Option& if_empty(std::string value) {
    empty_list = std::move(value);
    return *this;
  }
  // The other option, typed or in a command's table, overrides this one in a configuration file.
  Option& yields_to(std::string other) {
    rival = std::move(other);
    return *this;
  }
  // A second value is an error, where it would usually override the first.
  Option& single() {
    is_single = true;
    return *this;
  }
  // Another command means something else by this name, so a configuration file must say which one it is for.
  Option& per_command() {
    is_shared = false;
    return *this;
  }
};

struct CommandOptions {
  std::string command;
  std::vector<Option> options;
};

}  // namespace tensoropt
