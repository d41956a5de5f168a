#include "formats/parameters.h"

#include <fmt/format.h>

#include "formats/json.h"

namespace sfumato::formats {
namespace {

std::string quoted_if_needed(const std::string& value) {
  // Readers take an opening quotation mark for the start of JSON.
  if (value.find_first_of(",:\n") == std::string::npos && !value.starts_with('"')) return value;
  return json_string(value);
}

}  // namespace

std::string parameters_text(const Parameters& parameters) {
  std::vector<std::string> settings;
  settings.reserve(parameters.settings.size());
  for (const auto& [key, value] : parameters.settings) {
    settings.push_back(fmt::format("{}: {}", key, quoted_if_needed(value)));
  }
  std::string text;
  if (!parameters.prompt.empty()) text += parameters.prompt + "\n";
  if (!parameters.negative_prompt.empty()) text += "Negative prompt: " + parameters.negative_prompt + "\n";
  return fmt::format("{}{}", text, fmt::join(settings, ", "));
}

}  // namespace sfumato::formats
