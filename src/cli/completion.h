#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace sfumato::cli {

/// A flag, or with no name the command's own argument.
struct FlagSyntax {
  /// Without their dashes. The letter may be empty.
  std::string name;
  std::string letter;
  std::string help;
  bool takes_value = false;
  bool takes_path = false;
  /// Offered besides paths, if it takes those.
  std::vector<std::string> choices;
  /// As other tools spell it.
  std::vector<std::string> other_names;
};

struct CommandSyntax {
  std::string name;
  std::string help;
  std::vector<FlagSyntax> flags;
};

/// For "bash", "zsh" or "fish". The first of `commands` is the program itself.
std::string completion_script(std::string_view shell, std::span<const CommandSyntax> commands);

}  // namespace sfumato::cli
