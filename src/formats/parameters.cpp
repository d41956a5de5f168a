#include "formats/parameters.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <optional>

#include "base/ascii.h"
#include "formats/json.h"

namespace sfumato::formats {
namespace {

constexpr std::string_view kNegativeLabel = "Negative prompt:";
constexpr std::string_view kBlanks = " \t\r\n";
constexpr size_t kNowhere = std::string_view::npos;

std::string quoted_if_needed(const std::string& value) {
  // Readers take an opening quotation mark for the start of JSON.
  if (value.find_first_of(",:\n") == kNowhere && !value.starts_with('"') && trim_blanks(value) == value) return value;
  return json_string(value);
}

/// Where the first line that starts with `label` starts.
size_t find_line(std::string_view text, std::string_view label, size_t from = 0) {
  size_t at = text.find(label, from);
  while (at != kNowhere && at > 0 && text[at - 1] != '\n') at = text.find(label, at + 1);
  return at;
}

/// A space before it keeps a line from being taken for the negative prompt's, and means nothing to a text encoder.
std::string without_label(std::string_view prompt) {
  std::string result;
  for (size_t at = find_line(prompt, kNegativeLabel); at != kNowhere; at = find_line(prompt, kNegativeLabel, 1)) {
    result.append(prompt.substr(0, at)) += ' ';
    prompt.remove_prefix(at);
  }
  return result.append(prompt);
}

/// Removes it from the front of `line`, up to the comma that ends it.
std::string take_value(std::string_view& line) {
  line = trim_blanks(line);
  size_t end = 0;
  std::optional<std::string> unquoted;
  if (line.starts_with('"')) {
    for (end = 1; end < line.size() && line[end] != '"';) end += line[end] == '\\' ? 2 : 1;
    walk_json(line.substr(0, end + 1), [&](auto, JsonType, std::string_view text) { unquoted = text; });
  }
  end = std::min(line.find(',', end), line.size());
  const std::string_view written = trim_blanks(line.substr(0, end));
  line.remove_prefix(end);
  return unquoted.value_or(std::string(written));
}

/// The last line, as in AUTOMATIC1111, unless an extension has added lines of its own after the settings.
size_t find_settings(std::string_view text) {
  constexpr std::string_view kFirst = "Steps: ";
  constexpr size_t kFewest = 3;
  size_t start = kNowhere;
  for (size_t at = find_line(text, kFirst); at != kNowhere; at = find_line(text, kFirst, at + 1)) start = at;
  if (start != kNowhere) return start;
  start = text.rfind('\n') + 1;
  const std::string_view last = text.substr(start);
  return !last.starts_with(kNegativeLabel) && parse_named_values(last).size() >= kFewest ? start : text.size();
}

std::string without_line_end(std::string_view text) {
  if (text.ends_with('\n')) text.remove_suffix(1);
  if (text.ends_with('\r')) text.remove_suffix(1);
  return std::string(text);
}

}  // namespace

std::string named_values_text(const NamedValues& values) {
  std::vector<std::string> pairs;
  pairs.reserve(values.size());
  for (const auto& [name, value] : values) pairs.push_back(fmt::format("{}: {}", name, quoted_if_needed(value)));
  return fmt::format("{}", fmt::join(pairs, ", "));
}

NamedValues parse_named_values(std::string_view line) {
  NamedValues values;
  for (size_t end = line.find_first_of(",:"); end != kNowhere && values.size() < kMaxNamedValues;
       end = line.find_first_of(",:")) {
    const std::string_view name = trim_blanks(line.substr(0, end));
    const bool has_value = line[end] == ':';
    line.remove_prefix(end + 1);
    if (!has_value) continue;
    std::string value = take_value(line);
    if (!name.empty()) values.emplace_back(name, std::move(value));
  }
  return values;
}

std::string parameters_text(const Parameters& parameters) {
  std::string text;
  if (!parameters.prompt.empty()) text += without_label(parameters.prompt) + "\n";
  if (!parameters.negative_prompt.empty()) text += fmt::format("{} {}\n", kNegativeLabel, parameters.negative_prompt);
  return text + named_values_text(parameters.settings);
}

Parameters parse_parameters(std::string_view text) {
  text = text.substr(0, text.find_last_not_of(kBlanks) + 1);
  const size_t settings_at = find_settings(text);
  const std::string_view prompts = text.substr(0, settings_at);
  const std::string_view settings = text.substr(settings_at);
  const size_t negative_at = find_line(prompts, kNegativeLabel);
  std::string_view negative = negative_at == kNowhere ? "" : prompts.substr(negative_at + kNegativeLabel.size());
  if (negative.starts_with(' ')) negative.remove_prefix(1);
  return {without_line_end(prompts.substr(0, negative_at)), without_line_end(negative),
          parse_named_values(settings.substr(0, settings.find('\n')))};
}

}  // namespace sfumato::formats
