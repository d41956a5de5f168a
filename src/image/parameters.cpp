#include "image/parameters.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "digest/digest.h"
#include "unicode/database.h"

namespace sfumato::image {
namespace {

std::string quoted_if_needed(const std::string& value) {
  // Readers take an opening quotation mark for the start of JSON.
  if (value.find_first_of(",:\n") == std::string::npos && !value.starts_with('"')) return value;
  return nlohmann::json(value).dump();
}

}  // namespace

std::string format_parameters(const Parameters& parameters) {
  std::vector<std::string> settings;
  settings.reserve(parameters.settings.size());
  for (const auto& [key, value] : parameters.settings) {
    settings.push_back(fmt::format("{}: {}", key, quoted_if_needed(unicode::repair_utf8(value))));
  }
  std::string text;
  if (!parameters.prompt.empty()) text += parameters.prompt + "\n";
  if (!parameters.negative_prompt.empty()) text += "Negative prompt: " + parameters.negative_prompt + "\n";
  return fmt::format("{}{}", text, fmt::join(settings, ", "));
}

std::optional<std::string> model_hash(const ByteSource& file, const std::function<bool()>& cancelled) {
  constexpr size_t kDigitsShown = 10;
  std::optional<std::string> hash = digest::of_file(digest::Algorithm::Sha256, file, cancelled);
  if (hash) hash->resize(kDigitsShown);
  return hash;
}

}  // namespace sfumato::image
