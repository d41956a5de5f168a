#include "text/prompt.h"

#include <fmt/core.h>

#include <algorithm>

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
  for (size_t begin = 0; begin <= text.size();) {
    if (parts.size() == kMaxSubprompts) {
      reader.refuse(fmt::format("joins more than {} prompts with AND", kMaxSubprompts), "Write \"and\" for the word");
    }
    const size_t end = std::min(reader.find_keyword(text, kAnd, begin), text.size());
    const std::string_view part = text.substr(begin, end - begin);
    // Without an AND, a last number is no weight: "16:9" and "10:30" are words.
    const size_t colon = part.size() < text.size() ? part.rfind(':') : std::string_view::npos;
    const auto weight = colon != std::string_view::npos ? read_decimal(part.substr(colon + 1)) : std::nullopt;
    parts.push_back(read_subprompt(weight ? part.substr(0, colon) : part, weight.value_or(1), timeline, reader));
    begin = end + kAnd.size();
  }
  return parts;
}

Subprompt parse_negative_prompt(std::string_view text, const Timeline& timeline, const Reader& reader) {
  check_text(text, reader);
  return read_subprompt(text, 1, timeline, reader);
}

}  // namespace sfumato::text
