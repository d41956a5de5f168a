#include "cli/completion.h"

#include <fmt/ranges.h>

#include <array>

#include "cli/values.h"

namespace sfumato::cli {
namespace {

using Commands = std::span<const CommandSyntax>;

/// Puts a backslash before each of `special`.
std::string escaped(std::string_view text, std::string_view special) {
  std::string result;
  for (const char letter : text) {
    if (special.find(letter) != std::string_view::npos) result += '\\';
    result += letter;
  }
  return result;
}

/// In fish a backtick means nothing, and a backslash before one would stay.
std::string in_quotes(std::string_view text) { return '"' + escaped(text, "\"\\$`") + '"'; }
std::string in_fish_quotes(std::string_view text) { return '"' + escaped(text, "\"\\$") + '"'; }

std::string spaced(const std::vector<std::string>& words) { return fmt::format("{}", fmt::join(words, " ")); }

std::vector<std::string> spellings_of(const FlagSyntax& flag) {
  std::vector<std::string> spellings;
  if (!flag.letter.empty()) spellings.push_back("-" + flag.letter);
  if (!flag.name.empty()) spellings.push_back("--" + flag.name);
  for (const std::string& name : flag.other_names) spellings.push_back("--" + name);
  return spellings;
}

std::string bash_script(Commands commands) {
  std::string values, flags, arguments;
  std::vector<std::string> names;
  for (const CommandSyntax& command : commands) {
    const std::string key = &command == &commands.front() ? "" : command.name;
    if (!key.empty()) names.push_back(key);
    std::vector<std::string> all;
    for (const FlagSyntax& flag : command.flags) {
      const std::string action = (flag.takes_path ? "paths=1 words=" : "words=") + in_quotes(spaced(flag.choices));
      if (flag.name.empty()) arguments += fmt::format("        {}) {} ;;\n", key, action);
      for (const std::string& spelling : spellings_of(flag)) {
        all.push_back(spelling);
        if (flag.takes_value) values += fmt::format("    {}:{}) {} ;;\n", key, spelling, action);
      }
    }
    flags += fmt::format("        {}) flags={} ;;\n", in_quotes(key), in_quotes(spaced(all)));
  }
  return fmt::format(R"bash(_sfumato() {{
  local current=$2 previous=$3 command= words= flags= paths=
  ((COMP_CWORD > 1)) && command=${{COMP_WORDS[1]}}
  # Bash splits --flag=value at the equals sign.
  [[ $previous == = ]] && previous=${{COMP_WORDS[COMP_CWORD - 2]}}
  case $command:$previous in
{}    *)
      case $command in
{}      esac
      case $command in
        "") words={} ;;
{}        *) words=$flags ;;
      esac
      [[ $current == -* ]] && words=$flags paths=
      ;;
  esac
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
  [[ -n $paths ]] || return 0
  if ((${{#COMPREPLY[@]}} == 0)); then
    compopt -o default
  else
    # Bash lists files by itself only when nothing else is on offer.
    compopt -o filenames
    mapfile -t -O ${{#COMPREPLY[@]}} COMPREPLY < <(compgen -f -- "$current")
  fi
}}
complete -F _sfumato sfumato
)bash",
                     values, flags, in_quotes(spaced(names)), arguments);
}

std::string zsh_action(const FlagSyntax& flag) {
  if (flag.choices.empty()) return flag.takes_path ? "_files" : " ";
  const std::string choices = spaced(flag.choices);
  return flag.takes_path ? fmt::format("{{compadd {}; _files}}", choices) : fmt::format("({})", choices);
}

/// The arguments of zsh's `_arguments`, each on a line of its own.
std::string zsh_specs(const CommandSyntax& command) {
  std::string specs;
  for (const FlagSyntax& flag : command.flags) {
    const std::string action = zsh_action(flag);
    const auto add = [&](const std::string& spec) { specs += " \\\n        " + in_quotes(spec); };
    if (flag.name.empty()) add("1:argument:" + action);
    for (const std::string& spelling : spellings_of(flag)) {
      const bool joins = flag.takes_value && spelling.starts_with("--");
      add(fmt::format("{}{}[{}]{}", spelling, joins ? "=" : "", escaped(flag.help, "[]:"),
                      flag.takes_value ? ":value:" + action : ""));
    }
  }
  return specs;
}

std::string zsh_script(Commands commands) {
  std::string names, cases;
  for (const CommandSyntax& command : commands.subspan(1)) {
    names += fmt::format("    {}\n", in_quotes(command.name + ":" + command.help));
    cases += fmt::format("    {})\n      _arguments{} ;;\n", command.name, zsh_specs(command));
  }
  return fmt::format(R"zsh(#compdef sfumato

_sfumato() {{
  local -a choices=(
{}  )
  if ((CURRENT == 2)); then
    if [[ $PREFIX == -* ]]; then
      _arguments{}
    else
      _describe command choices
    fi
    return
  fi
  shift words
  ((CURRENT--))
  case $words[1] in
{}  esac
}}

# The file is either found on $fpath, or sourced.
if [[ $funcstack[1] == _sfumato ]]; then _sfumato "$@"; else compdef _sfumato sfumato; fi
)zsh",
                     names, zsh_specs(commands.front()), cases);
}

std::string fish_script(Commands commands) {
  std::string script = "complete -c sfumato -f\n";
  for (const CommandSyntax& command : commands) {
    std::string condition = "__fish_use_subcommand";
    if (&command != &commands.front()) {
      script +=
          fmt::format("complete -c sfumato -n {} -a {} -d {}\n", condition, command.name, in_fish_quotes(command.help));
      condition = in_fish_quotes("__fish_seen_subcommand_from " + command.name);
    }
    for (const FlagSyntax& flag : command.flags) {
      script += "complete -c sfumato -n " + condition;
      if (!flag.letter.empty()) script += " -s " + flag.letter;
      if (!flag.name.empty()) script += fmt::format(" -l {}{}", flag.name, flag.takes_value ? " -r" : "");
      for (const std::string& name : flag.other_names) script += " -l " + name;
      if (flag.takes_value) script += flag.takes_path ? " -F" : " -f";
      if (!flag.choices.empty()) script += " -a " + in_fish_quotes(spaced(flag.choices));
      script += fmt::format(" -d {}\n", in_fish_quotes(flag.help));
    }
  }
  return script;
}

}  // namespace

std::string completion_script(std::string_view shell, Commands commands) {
  constexpr std::array kWriters{bash_script, zsh_script, fish_script};
  return kWriters[parse_choice("completion", shell, {"bash", "zsh", "fish"})](commands);
}

}  // namespace sfumato::cli
