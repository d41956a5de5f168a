#include "cli/command_line.h"

#include <CLI/CLI.hpp>
#include <map>
#include <utility>

#include "base/error.h"
#include "cli/values.h"

namespace sfumato::cli {
namespace {

/// As CLI11 takes them. Left whole, an empty `--negative-prompt=` would take the next flag as its value.
Words words_from_last(int argc, const char* const* argv) {
  Words words;
  for (int index = argc - 1; index > 0; --index) {
    std::string_view word = argv[index];
    if (word.starts_with("--") && word.find_first_of("= ") == word.size() - 1 && word.ends_with('=')) {
      words.emplace_back();
      word.remove_suffix(1);
    }
    words.emplace_back(word);
  }
  return words;
}

[[noreturn]] void fail_with_usage(const CLI::App& app, const CLI::ParseError& error) {
  const std::vector<CLI::App*> chosen = app.get_subcommands();
  if (chosen.empty()) fail(Fault::Input, "{}. See `{} --help`.", error.what(), app.get_name());
  const Words extras = chosen.front()->remaining();
  const bool stray_word = !extras.empty() && !extras.front().starts_with('-');
  // CLI11 would list them backwards.
  const std::string cause = extras.empty() ? error.what() : fmt::format("'{}' was not expected", extras.front());
  fail(Fault::Input, "{}. {} `{} {} --help`.", cause,
       stray_word ? "Put quotes around a value that has spaces, or see" : "See", app.get_name(),
       chosen.front()->get_name());
}

}  // namespace

struct CommandLine::State {
  struct Use {
    const Flag* flag;
    std::string name;
    std::string text;
  };

  State(const std::string& description, const std::string& program) : app(description, program) {}

  void note_uses(const CLI::App& chosen) {
    std::map<const CLI::Option*, size_t> counts;
    for (const CLI::Option* option : chosen.parse_order()) {
      const Flag& flag = flags.at(option);
      const std::string& text = option->results().at(counts[option]++);
      // As in --json=false.
      if (flag.value.empty() && !option->as<bool>()) continue;
      uses.push_back({&flag, option->get_name(), text});
    }
  }

  CommandSyntax describe(const CLI::App& described) const {
    CommandSyntax syntax{described.get_name(), described.get_description()};
    for (const CLI::Option* option : described.get_options()) {
      FlagSyntax flag{.help = option->get_description()};
      if (!option->get_snames().empty()) flag.letter = option->get_snames().front();
      if (!option->get_lnames().empty()) flag.name = option->get_lnames().front();
      if (const auto ours = flags.find(option); ours != flags.end()) {
        const std::string& value = ours->second.value;
        flag.takes_value = !value.empty();
        flag.takes_path = value == "PATH" || value.starts_with("MODEL") || value == "DIR";
        flag.choices =
            flag.takes_value && value == lower_case(value) ? CLI::detail::split(value, '|') : ours->second.choices;
        flag.other_names.assign(option->get_lnames().begin() + (flag.name.empty() ? 0 : 1), option->get_lnames().end());
      }
      syntax.flags.push_back(std::move(flag));
    }
    return syntax;
  }

  CLI::App app;
  /// The one that flags are being added to.
  CLI::App* command = nullptr;
  std::map<const CLI::Option*, Flag> flags;
  std::vector<Use> uses;
};

CommandLine::CommandLine(const std::string& program, const std::string& description, const std::string& footer,
                         const std::string& version)
    : state_(std::make_unique<State>(description, program)) {
  state_->app.set_version_flag("--version", version);
  state_->app.require_subcommand(0, 1)->footer(footer);
}

CommandLine::~CommandLine() = default;

void CommandLine::add_command(const std::string& name, const std::string& description, const std::string& footer) {
  state_->command = state_->app.add_subcommand(name, description)->footer(footer);
  state_->command->option_defaults()->take_last();
}

void CommandLine::add_heading(const std::string& heading) { state_->command->option_defaults()->group(heading); }

void CommandLine::add(Flag flag) {
  CLI::App& command = *state_->command;
  CLI::Option* option =
      flag.value.empty()
          ? command.add_flag_callback(
                flag.names, [] {}, flag.help)
          : command.add_option_function<std::string>(flag.names, [](auto&) {}, flag.help)->type_name(flag.value);
  option->required(flag.required);
  state_->flags[option] = std::move(flag);
}

std::optional<std::string> CommandLine::parse(int argc, const char* const* argv) {
  CLI::App& app = state_->app;
  try {
    app.parse(words_from_last(argc, argv));
  } catch (const CLI::CallForVersion& version) {
    return fmt::format("{}\n", version.what());
  } catch (const CLI::CallForHelp&) {
    return app.help();
  } catch (const CLI::ParseError& error) {
    fail_with_usage(app, error);
  }
  for (const CLI::App* chosen : app.get_subcommands()) state_->note_uses(*chosen);
  return std::nullopt;
}

void CommandLine::read_flags() const {
  std::map<const Flag*, int> left;
  for (const State::Use& use : state_->uses) ++left[use.flag];
  for (const auto& [flag, name, text] : state_->uses) {
    if ((--left[flag] == 0 || flag->repeats) && flag->read) flag->read(name, text);
  }
}

std::string CommandLine::command() const {
  const std::vector<CLI::App*> chosen = state_->app.get_subcommands();
  return chosen.empty() ? "" : chosen.front()->get_name();
}

Words CommandLine::values(std::string_view flag) const {
  Words texts;
  for (const State::Use& use : state_->uses) {
    if (use.name == flag) texts.push_back(use.text);
  }
  return texts;
}

std::vector<CommandLine::Given> CommandLine::given() const {
  std::vector<Given> all;
  all.reserve(state_->uses.size());
  for (const auto& [flag, name, text] : state_->uses)
    all.push_back({name, flag->value.empty() ? std::nullopt : std::optional(text)});
  return all;
}

std::vector<CommandSyntax> CommandLine::syntax() const {
  const CLI::App& app = state_->app;
  std::vector<CommandSyntax> commands{state_->describe(app)};
  for (const CLI::App* command : app.get_subcommands({})) commands.push_back(state_->describe(*command));
  return commands;
}

}  // namespace sfumato::cli
