#include "cli/flags.h"

#include <fmt/ranges.h>

#include <utility>

namespace sfumato::cli {

Flag choice_flag(std::string names, Words choices, std::string_view more_help, Flag::Reader read) {
  std::string help = fmt::format("One of {}{}", fmt::join(choices, ", "), more_help);
  return {std::move(names), "NAME", std::move(help), std::move(read), std::move(choices)};
}

void warn_of_idle(const CommandLine& line, Draft& draft, const Words& flags, std::string_view without) {
  for (const std::string& flag : flags) {
    if (!line.has(flag)) continue;
    draft.messages.push_back({api::Message::Kind::Warning, fmt::format("{} has no effect without {}.", flag, without)});
  }
}

void finish_request_flags(const CommandLine& line, Draft& draft) {
  finish_prompt_flags(line, draft);
  finish_picture_flags(line, draft);
  finish_output_flags(line, draft);
}

}  // namespace sfumato::cli
