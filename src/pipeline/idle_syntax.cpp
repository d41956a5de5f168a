#include "pipeline/idle_syntax.h"

#include <fmt/core.h>

#include <algorithm>
#include <string>

#include "formats/json.h"
#include "text/prompt.h"

namespace sfumato::pipeline {
namespace {

void warn_of_edits(const std::vector<std::string_view>& parts, const std::vector<text::Stretch>& stretches,
                   const text::Reader& reader, std::vector<Message>& messages) {
  constexpr size_t kLongestQuoted = 100;
  std::vector<std::string_view> idle;
  for (const std::string_view part : parts) {
    for (const std::string_view edit : text::find_idle_edits(part, stretches, reader)) idle.push_back(edit);
  }
  if (idle.empty()) return;
  const std::string first =
      idle.front().size() <= kLongestQuoted ? "the edit " + formats::json_string(idle.front()) : "a long edit";
  messages.push_back(
      {Message::Kind::Warning,
       fmt::format("{} has {}, which reads the same at every step that is run{}. Have it change within those steps, or "
                   "raise --steps.",
                   reader.flag, first, idle.size() > 1 ? fmt::format(", and {} more like it", idle.size() - 1) : "")});
}

}  // namespace

void warn_of_idle_syntax(std::string_view prompt, const Request& request, const std::vector<Pass>& passes,
                         const text::Unicode& unicode, std::vector<Message>& messages) {
  if (request.literal_prompt) return;
  std::vector<text::Stretch> stretches;
  stretches.reserve(passes.size());
  for (const Pass& pass : passes) stretches.push_back({pass.timeline, pass.counted_steps});
  const text::Reader positive{unicode, "--prompt"};
  warn_of_edits(text::split_at_and(prompt, positive), stretches, positive, messages);

  // Without guidance the whole of it is idle, which is said elsewhere.
  if (!request.negative_prompt || std::ranges::none_of(passes, &Pass::guided)) return;
  const text::Reader negative{unicode, "--negative-prompt"};
  warn_of_edits({*request.negative_prompt}, stretches, negative, messages);
  if (text::split_at_and(*request.negative_prompt, negative).size() == 1) return;
  messages.push_back({Message::Kind::Warning,
                      "--negative-prompt has AND, which joins prompts only in --prompt. Here it is a word: write a "
                      "comma, or \"and\"."});
}

}  // namespace sfumato::pipeline
