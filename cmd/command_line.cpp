#include "cmd/command_line.h"

#include <CLI/CLI.hpp>

#include "cmd/console.h"
#include "ir/errors.h"
#include "ir/text.h"

namespace tensoropt {

struct CommandLine::State {
  CLI::App app;
  std::vector<std::string> arguments;
  std::string group = "Options";

  // Every value arrives as text, so that mistakes get our own messages.
  CLI::Option* add(const std::string& names, const std::string& placeholder, const std::string& help,
                   std::function<void(const std::string&)> take) {
    const auto take_all = [take = std::move(take)](const CLI::results_t& results) {
      std::ranges::for_each(results, take);
      return true;
    };
    return app.add_option(names, take_all, help)
        ->type_name(placeholder)
        ->group(group)
        ->expected(1)
        ->allow_extra_args(false);
  }

  void reject_unknown_options() const {
    std::vector<std::string> known;
    for (const CLI::Option* option : app.get_options()) {
      for (const std::string& name : option->get_lnames()) known.push_back("--" + name);
    }
    for (const std::string& argument : arguments) {
      if (argument == "--") return;
      const std::string name = argument.substr(0, argument.find('='));
      if (name.starts_with("--") && std::ranges::count(known, name) == 0)
        throw InputError(cat("there is no option ", quote(name), suggestion(name, known)));
    }
  }
};

CommandLine::CommandLine(const std::string& program, const std::string& description, std::vector<std::string> arguments)
    : state_(std::make_unique<State>()) {
  state_->app.name(program)->description(description);
  state_->app.get_formatter()->enable_footer_formatting(false);
  state_->app.get_formatter()->enable_description_formatting(false);
  state_->app.set_version_flag("--version", "tensoropt " TENSOROPT_VERSION);
  state_->arguments = std::move(arguments);
}

CommandLine::~CommandLine() = default;

void CommandLine::group(const std::string& title) { state_->group = title; }

void CommandLine::footer(const std::string& text) { state_->app.footer(text); }

void CommandLine::positional(const std::string& name, std::string& value, const std::string& help, bool required) {
  state_->add(name, "", help, [&value](const std::string& text) { value = text; })->required(required);
}

void CommandLine::positional(const std::string& name, std::vector<std::string>& values, const std::string& help) {
  state_->add(name, "", help, [&values](const std::string& text) { values.push_back(text); })
      ->expected(1, -1)
      ->allow_extra_args()
      ->take_all()
      ->required();
}

void CommandLine::flag(const std::string& names, bool& value, const std::string& help) {
  state_->app.add_flag(names, value, help)->group(state_->group);
}

void CommandLine::option(const std::string& names, const std::string& placeholder, std::string& value,
                         const std::string& help) {
  state_->add(names, placeholder, help, [&value](const std::string& text) { value = text; })->take_last();
}

void CommandLine::option(const std::string& names, const std::string& placeholder, std::optional<int64_t>& value,
                         const std::string& help) {
  state_
      ->add(names, placeholder, help,
            [&value, names](const std::string& text) {
              if (!parse_integer(text, value.emplace()) || *value < 0)
                throw InputError(cat(names, " needs a whole number of 0 or more, not ", quote(text)));
            })
      ->take_last();
}

void CommandLine::option(const std::string& names, const std::string& placeholder, std::optional<double>& value,
                         const std::string& help) {
  state_
      ->add(names, placeholder, help,
            [&value, names](const std::string& text) {
              if (!CLI::detail::lexical_cast(text, value.emplace()) || !(*value >= 0))
                throw InputError(cat(names, " needs a number of 0 or more, not ", quote(text)));
            })
      ->take_last();
}

void CommandLine::option(const std::string& names, const std::string& placeholder, std::vector<std::string>& values,
                         const std::string& help, bool commas) {
  state_
      ->add(names, placeholder, help,
            [&values, commas](const std::string& text) {
              for (const std::string& item : commas ? split(text, ',') : std::vector{text}) {
                if (!commas || !trim(item).empty()) values.emplace_back(commas ? trim(item) : item);
              }
            })
      ->take_all();
}

void CommandLine::choice(const std::string& names, std::string& value, const std::vector<std::string>& choices,
                         const std::string& help) {
  state_
      ->add(names, join(choices, "|"), help,
            [&value, names, choices](const std::string& text) {
              const auto found =
                  std::ranges::find(choices, lowercase(text), [](const std::string& name) { return lowercase(name); });
              if (found == choices.end())
                throw InputError(cat(names, " cannot be ", quote(text), suggestion(text, choices)));
              value = *found;
            })
      ->take_last();
}

bool CommandLine::parse() {
  bool verbose = false;
  bool quiet = false;
  flag("-v,--verbose", verbose, "Log each step");
  flag("-q,--quiet", quiet, "Print only errors and results that were asked for");
  state_->reject_unknown_options();
  std::vector<std::string> reversed(state_->arguments.rbegin(), state_->arguments.rend());
  try {
    state_->app.parse(reversed);
  } catch (const CLI::Success& done) {
    std::ostringstream text;
    state_->app.exit(done, text, text);
    print_result(text.str());
    return false;
  } catch (const CLI::ParseError& error) {
    throw InputError(cat(printable(error.what()), "; see '", state_->app.get_name(), " --help'"));
  }
  set_verbosity(quiet ? Verbosity::kQuiet : (verbose ? Verbosity::kVerbose : Verbosity::kNormal));
  return true;
}

}  // namespace tensoropt
