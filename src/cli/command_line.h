#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cli/completion.h"

namespace sfumato::cli {

using Words = std::vector<std::string>;

struct Flag {
  /// Takes the flag's long name, for messages, and its value.
  using Reader = std::function<void(const std::string& flag, const std::string& text)>;

  /// Such as "-i,--init-image,--init-img". With no dash, it is the command's own argument.
  std::string names;
  /// What the help calls its value, or empty if it takes none. In lower case, it spells out the choices: "eps|v".
  std::string value;
  std::string help;
  Reader read;
  /// More for a shell to offer.
  Words choices;
  /// Whether each use is read, and not just the last.
  bool repeats = false;
  bool required = false;
};

/// The syntax of a program's commands and flags, and the help for them. What they mean is up to their readers.
class CommandLine {
 public:
  CommandLine(const std::string& program, const std::string& description, const std::string& footer,
              const std::string& version);
  ~CommandLine();

  /// Flags are added to the last command, under the last heading.
  void add_command(const std::string& name, const std::string& description, const std::string& footer);
  void add_heading(const std::string& heading);
  void add(Flag flag);

  /// Reads no flag yet. Returns the help or the version, if one was asked for. Fails on bad syntax.
  std::optional<std::string> parse(int argc, const char* const* argv);
  /// Calls the readers, from left to right.
  void read_flags() const;

  /// Empty if none was given.
  std::string command() const;
  /// Each that a flag was given, by its first long name.
  Words values(std::string_view flag) const;
  bool has(std::string_view flag) const { return !values(flag).empty(); }
  struct Given {
    /// Its first long name.
    std::string flag;
    /// Nothing if it takes none.
    std::optional<std::string> value;
  };
  /// Every flag that was given, from left to right.
  std::vector<Given> given() const;
  /// The program itself, then its commands.
  std::vector<CommandSyntax> syntax() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace sfumato::cli
