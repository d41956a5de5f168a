#include "text/prompt.h"

#include <fmt/core.h>

#include <algorithm>

#include "text/edited_text.h"

namespace sfumato::text {
namespace {

constexpr std::string_view kAnd = "AND";

void check_text(std::string_view text, const Reader& reader) {
  if (text.size() > kMaxPromptBytes) {
    reader.refuse(fmt::format("has {} bytes, and the limit is {}", text.size(), kMaxPromptBytes), "Shorten it");
  }
  reader.unicode.normalize(text);  // Refuses other encodings while the message can still quote the text's start.
}

Subprompt read_subprompt(std::string_view text, double weight, const Timeline& timeline, const Reader& reader) {
  reader.check_weight(weight);
  Versions versions = read_edits(text, timeline, reader);
  Subprompt result{.weight = weight, .at_step = std::move(versions.at_step)};
  for (const std::string& version : versions.texts) result.versions.push_back(read_emphasis(version, reader));
  return result;
}

}  // namespace

std::vector<Subprompt> parse_prompt(std::string_view text, const Timeline& timeline, const Reader& reader) {
  check_text(text, reader);
  std::vector<Subprompt> parts;
  for (const std::string_view part : split_at_and(text, reader)) {
    if (parts.size() == kMaxSubprompts) {
      reader.refuse(fmt::format("joins more than {} prompts with AND", kMaxSubprompts), "Write \"and\" for the word");
    }
    // Without an AND, a last number is no weight: "16:9" and "10:30" are words.
    const size_t colon = part.size() < text.size() ? part.rfind(':') : std::string_view::npos;
    const auto weight = colon != std::string_view::npos ? read_decimal(part.substr(colon + 1)) : std::nullopt;
    parts.push_back(read_subprompt(weight ? part.substr(0, colon) : part, weight.value_or(1), timeline, reader));
  }
  return parts;
}

Subprompt parse_negative_prompt(std::string_view text, const Timeline& timeline, const Reader& reader) {
  check_text(text, reader);
  return read_subprompt(text, 1, timeline, reader);
}

std::vector<std::string_view> split_at_and(std::string_view text, const Reader& reader) {
  std::vector<std::string_view> parts;
  for (size_t begin = 0; begin <= text.size();) {
    const size_t end = std::min(reader.find_keyword(text, kAnd, begin), text.size());
    parts.push_back(text.substr(begin, end - begin));
    begin = end + kAnd.size();
  }
  return parts;
}

std::vector<std::string_view> find_idle_edits(std::string_view text, std::span<const Stretch> stretches,
                                              const Reader& reader) {
  EditedText::Choices choices;
  for (const auto& [timeline, steps] : stretches) {
    const EditedText edited(text, timeline, reader);
    for (int64_t step = 0; step < steps; ++step) {
      if (step == 0 || edited.may_change_at(step)) edited.at(step, &choices);
    }
  }
  const EditedText edited(text, {}, reader);
  std::vector<std::string_view> idle;
  for (const auto& [place, parts] : choices) {
    if (parts.size() == 1) idle.push_back(edited.spelling_of(place));
  }
  return idle;
}

}  // namespace sfumato::text
