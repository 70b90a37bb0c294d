#include "cmd/options/command_line.h"

#include <CLI/CLI.hpp>

#include "cmd/options/config_file.h"
#include "cmd/output/console.h"
#include "support/errors.h"
#include "support/text.h"

namespace tensoropt {
namespace {

CLI::Option* add_to(CLI::App& app, const Option& option) {
  const std::string names = option.is_positional
                                ? option.name
                                : cat(option.letter.empty() ? "" : cat('-', option.letter, ','), "--", option.name);
  if (option.flag != nullptr) return app.add_flag(names, *option.flag, option.help)->group(option.group);
  // Every value arrives as text, so that mistakes get our own messages.
  const auto take_all = [&option](const CLI::results_t& results) {
    if (option.is_single && std::ranges::count(results, results.front()) != std::ssize(results))
      throw InputError(cat("--", option.name, " takes one value here; run the command once for each of ",
                           printable(join(results, ", "))));
    std::ranges::for_each(results, option.take);
    return true;
  };
  CLI::Option* added = app.add_option(names, take_all, option.help)
                           ->type_name(option.placeholder)
                           ->group(option.group)
                           ->expected(1)
                           ->allow_extra_args(false)
                           ->required(option.is_required);
  if (option.is_single) return added->take_all();
  if (option.type != Option::Type::kList) return option.is_positional ? added : added->take_last();
  return (option.is_positional ? added->expected(1, -1)->allow_extra_args() : added)->take_all();
}

void reject_unknown_options(const CLI::App& app, const std::vector<std::string>& arguments) {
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

}  // namespace

std::vector<Option> CommandLine::options_of(int (*command)(CommandLine&)) {
  CommandLine listener;
  command(listener);
  for (Option& option : listener.options_) {
    option.flag = nullptr;
    option.take = nullptr;
  }
  return std::move(listener.options_);
}

Option& CommandLine::option(const std::string& names, const std::string& placeholder,
                            std::function<void(const std::string&)> take, const std::string& help) {
  const bool is_positional = !names.starts_with('-');
  return options_.emplace_back(Option{.name = is_positional ? names : names.substr(names.find("--") + 2),
                                      .letter = names.find(',') == std::string::npos ? "" : names.substr(1, 1),
                                      .placeholder = placeholder,
                                      .help = help,
                                      .group = group_,
                                      .is_positional = is_positional,
                                      .take = std::move(take)});
}

Option& CommandLine::positional(const std::string& name, std::string& value, const std::string& help, bool required) {
  Option& added = option(name, "", value, help);
  added.is_required = required;
  return added.file();
}

Option& CommandLine::positional(const std::string& name, std::vector<std::string>& values, const std::string& help) {
  Option& added = option(name, "", values, help);
  added.is_required = true;
  return added.file();
}

Option& CommandLine::flag(const std::string& names, bool& value, const std::string& help) {
  Option& added = option(names, "", [&value](const std::string& text) { value = text == "true"; }, help);
  added.type = Option::Type::kFlag;
  added.flag = &value;
  return added;
}

Option& CommandLine::option(const std::string& names, const std::string& placeholder, std::string& value,
                            const std::string& help) {
  return option(names, placeholder, [&value](const std::string& text) { value = text; }, help);
}

Option& CommandLine::option(const std::string& names, const std::string& placeholder, std::optional<int64_t>& value,
                            const std::string& help) {
  const auto take = [&value, names](const std::string& text) {
    if (!parse_integer(text, value.emplace()) || *value < 0)
      throw InputError(cat(names, " needs a whole number of 0 or more, not ", quote(text)));
  };
  Option& added = option(names, placeholder, take, help);
  added.type = Option::Type::kInteger;
  return added;
}

Option& CommandLine::option(const std::string& names, const std::string& placeholder, std::optional<double>& value,
                            const std::string& help) {
  const auto take = [&value, names](const std::string& text) {
    if (!CLI::detail::lexical_cast(text, value.emplace()) || !(*value >= 0))
      throw InputError(cat(names, " needs a number of 0 or more, not ", quote(text)));
  };
  Option& added = option(names, placeholder, take, help);
  added.type = Option::Type::kNumber;
  return added;
}

Option& CommandLine::option(const std::string& names, const std::string& placeholder, std::vector<std::string>& values,
                            const std::string& help, bool commas) {
  const auto take = [&values, commas](const std::string& text) {
    for (const std::string& item : commas ? split(text, ',') : std::vector{text}) {
      if (!commas || !trim(item).empty()) values.emplace_back(commas ? trim(item) : item);
    }
  };
  Option& added = option(names, placeholder, take, help);
  added.type = Option::Type::kList;
  added.takes_commas = commas;
  return added;
}

Option& CommandLine::choice(const std::string& names, std::string& value, const std::vector<std::string>& choices,
                            const std::string& help) {
  const auto take = [&value, names, choices](const std::string& text) {
    const auto found = std::ranges::find(choices, lowercase(text), lowercase);
    if (found == choices.end()) throw InputError(cat(names, " cannot be ", quote(text), suggestion(text, choices)));
    value = *found;
  };
  return option(names, names.starts_with('-') ? join(choices, "|") : "", take, help).offers([choices] {
    return choices;
  });
}

void CommandLine::allow_config_file() {
  const auto take = [this](const std::string& path) { config_path_ = path; };
  option("--config", "FILE.toml", take, "Read options from this file; those typed here win").file();
}

bool CommandLine::parse_arguments() {
  CLI::App app(invocation_->description, invocation_->program);
  app.footer(footer_);
  app.get_formatter()->enable_footer_formatting(false);
  app.get_formatter()->enable_description_formatting(false);
  app.set_version_flag("--version", "tensoropt " TENSOROPT_VERSION);
  std::vector<const CLI::Option*> added;
  for (const Option& option : options_) added.push_back(add_to(app, option));
  reject_unknown_options(app, invocation_->arguments);
  std::vector<std::string> reversed(invocation_->arguments.rbegin(), invocation_->arguments.rend());
  try {
    app.parse(reversed);
  } catch (const CLI::Success& done) {
    std::ostringstream text;
    app.exit(done, text, text);
    print_result(text.str());
    return false;
  } catch (const CLI::ParseError& error) {
    throw InputError(cat(printable(error.what()), "; see '", app.get_name(), " --help'"));
  }
  for (size_t i = 0; i < added.size(); ++i) {
    if (added[i]->count() > 0) typed_[options_[i].name] = added[i]->results();
  }
  return true;
}

bool CommandLine::parse() {
  group(kMainGroup);
  flag("-v,--verbose", is_verbose_, "Log each step");
  flag("-q,--quiet", is_quiet_, "Print only errors and results that were asked for").yields_to("verbose");
  if (!invocation_) return false;
  for (Option& option : options_) {
    if (option.path != Option::Path::kFile) continue;
    option.take = [take = option.take, &files = files_[option.name]](const std::string& path) {
      take(files.emplace_back(path));
    };
  }
  if (!parse_arguments()) return false;
  if (config_path_)
    configured_ =
        apply_config_file(*config_path_, {invocation_->command, options_}, typed_, invocation_->all_options());
  set_verbosity(is_quiet_ ? Verbosity::kQuiet : (is_verbose_ ? Verbosity::kVerbose : Verbosity::kNormal));
  return true;
}

std::vector<std::string> CommandLine::files_of(const std::string& name) const {
  return files_.contains(name) ? files_.at(name) : std::vector<std::string>();
}

std::vector<const Option*> CommandLine::typed_options() const {
  std::vector<const Option*> typed;
  for (const Option& option : options_) {
    if (typed_.contains(option.name)) typed.push_back(&option);
  }
  return typed;
}

}  // namespace tensoropt
