// The scripts only pass the line on to the program (see candidates.h), so they never go out of date.
#include "cmd/commands.h"
#include "cmd/output/console.h"

namespace tensoropt {
namespace {

constexpr const char* kBash = R"script(_tensoropt() {
  local line=${COMP_LINE:0:COMP_POINT} words paths word rest
  # COMP_WORDS is also split at = and :, so the line is split anew. The dot keeps an empty last word.
  IFS=$' \t\n' read -d '' -a words <<<"$line."
  words[-1]=${words[-1]%.}
  # Bash replaces only $2, the end of the last word.
  local kept=${words[-1]%"$2"}
  COMPREPLY=()
  {
    read -r paths
    while IFS=$'\t' read -r word rest; do COMPREPLY+=("${word#"$kept"}"); done
  } < <("${1/#\~/$HOME}" __complete "${words[@]:1}" 2>/dev/null)
  if [[ $paths == folders ]]; then
    compopt -o dirnames
  elif [[ $paths == files && ${#COMPREPLY[@]} == 0 ]]; then
    compopt -o default
  elif [[ $paths == files ]]; then
    compopt -o filenames
    mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen -f -- "$2")
  fi
}
complete -F _tensoropt tensoropt
)script";

constexpr const char* kZsh = R"script(#compdef tensoropt
_tensoropt() {
  local -a lines candidates
  local program=${${(Q)words[1]}/#\~/$HOME} result=1
  lines=("${(@f)$("$program" __complete "${(@Q)words[2,CURRENT-1]}" "${(Q)PREFIX}" 2>/dev/null)}")
  candidates=("${(@)${(@)lines[2,-1]%$'\t'}/$'\t'/:}")
  _describe tensoropt candidates && result=0
  compset -P 1 '--*='
  case $lines[1] in
    files) _files && result=0 ;;
    folders) _files -/ && result=0 ;;
  esac
  return result
}
if [[ $funcstack[1] == _tensoropt ]]; then _tensoropt "$@"; else compdef _tensoropt tensoropt; fi
)script";

constexpr const char* kFish = R"script(function __tensoropt_candidates
    set -l words (commandline -opc)
    set -l current (commandline -ct)
    set -l program (string replace -r '^~' -- $HOME $words[1])
    set -e words[1]
    set -l lines ($program __complete $words "$current" 2>/dev/null)
    set -l paths $lines[1]
    set -e lines[1]
    string join \n -- $lines
    set -l option (string match -r -- '^--[^=]*=' "$current")
    set -l path (string replace -r -- '^--[^=]*=' '' "$current")
    # Fish completes a path after any command that it does not know.
    set -l found (complete -C "__tensoropt_no_such_command $path")
    switch "$paths"
        case files
            string join \n -- "$option"$found
        case folders
            string match -- '*/' "$option"$found
    end
end
complete -c tensoropt -f -a '(__tensoropt_candidates)'
)script";

constexpr const char* kSetUp = R"text(Add one of these to the shell's start-up file:
  eval "$(tensoropt completion bash)"    # ~/.bashrc
  eval "$(tensoropt completion zsh)"     # ~/.zshrc, after compinit
  tensoropt completion fish | source     # ~/.config/fish/config.fish)text";

}  // namespace

int run_completion(CommandLine& command_line) {
  std::string shell;
  command_line.choice("SHELL", shell, {"bash", "zsh", "fish"}, "bash, zsh or fish").is_required = true;
  command_line.footer(kSetUp);
  if (!command_line.parse()) return kExitDone;

  print_result(shell == "bash" ? kBash : (shell == "zsh" ? kZsh : kFish));
  return kExitDone;
}

}  // namespace tensoropt
