#include "tools/cli/completion.h"

#include <fmt/format.h>

namespace lehr {
namespace {

constexpr std::string_view kBashTemplate = R"(_lehr() {{
  local candidates prefix=${{COMP_WORDS[COMP_CWORD]}}
  case "${{COMP_WORDS[*]:1:$((COMP_CWORD - 1))}} " in
    *" --format ") candidates="table json csv" ;;
{}  esac
  # If no candidate matches, the shell completes file names.
  [[ -z $prefix && $candidates == -* ]] || COMPREPLY=($(compgen -W "$candidates" -- "$prefix"))
}}
complete -o default -F _lehr lehr)";

// Lets zsh run the bash script.
constexpr const char* kZshPreamble =
    R"((( $+functions[compdef] )) || { autoload -U compinit && compinit; }
autoload -U bashcompinit && bashcompinit
)";

std::string make_fish_script(const std::vector<CommandCompletion>& commands) {
  StringList lines{"complete -c lehr -l format -x -a 'table json csv'"};
  for (const auto& [command, candidates] : commands) {
    const std::string condition = command.empty()
                                      ? "__fish_use_subcommand"
                                      : "__fish_seen_subcommand_from " + split(command, ' ').back();
    StringList subcommands;
    for (const std::string& candidate : candidates) {
      if (candidate.starts_with("--")) {
        lines.push_back(
            fmt::format("complete -c lehr -n '{}' -l {}", condition, candidate.substr(2)));
      } else {
        subcommands.push_back(candidate);
      }
    }
    if (subcommands.empty()) continue;
    lines.push_back(fmt::format(
        "complete -c lehr -n '{0}; and not __fish_seen_subcommand_from {1}' -f -a '{1}'", condition,
        join(subcommands, " ")));
  }
  return join(lines, "\n");
}

}  // namespace

std::string make_completion_script(const std::string& shell,
                                   const std::vector<CommandCompletion>& commands) {
  if (shell == "fish") return make_fish_script(commands);
  std::string cases;
  for (const auto& [command, candidates] : commands)
    cases += fmt::format("    \"{} \"*) candidates=\"{}\" ;;\n", command, join(candidates, " "));
  return (shell == "zsh" ? kZshPreamble : "") + fmt::format(kBashTemplate, cases);
}

}  // namespace lehr
