#include "checkpoint/config.h"

#include <cmath>

#include "base/ascii.h"
#include "base/error.h"
#include "checkpoint/naming.h"
#include "formats/json.h"

namespace sfumato::checkpoint {

using formats::json_string;
using formats::parse_number;

bool Config::has(std::string_view key) const {
  return settings_.contains(key) || has_prefix(settings_, std::string(key) + ".");
}

std::optional<std::string> Config::text(std::string_view key) const {
  const auto found = settings_.find(key);
  return found == settings_.end() ? std::nullopt : std::optional(found->second);
}

std::optional<bool> Config::flag(std::string_view key) const {
  const std::optional<std::string> value = text(key);
  if (!value) return std::nullopt;
  const std::string word = ascii_lower(*value);  // YAML also has "True".
  if (word != "true" && word != "false") fail_on(key, "true or false");
  return word == "true";
}

std::optional<int64_t> Config::integer(std::string_view key, int64_t least, int64_t most) const {
  const std::optional<std::string> value = text(key);
  if (!value) return std::nullopt;
  const std::optional<double> number = parse_number(*value);
  if (!number || *number != std::floor(*number) || *number < least || *number > most) {
    fail_on(key, fmt::format("a whole number from {} to {}", least, most));
  }
  return static_cast<int64_t>(*number);
}

std::optional<double> Config::real(std::string_view key, double bound) const {
  const std::optional<std::string> value = text(key);
  if (!value) return std::nullopt;
  const std::optional<double> number = parse_number(*value);
  if (!number || *number <= 0 || *number >= bound) fail_on(key, fmt::format("a number between 0 and {}", bound));
  return number;
}

std::optional<std::string> Config::unmet(std::initializer_list<Requirement> requirements) const {
  for (const auto& [key, honoured] : requirements) {
    for (auto at = settings_.lower_bound(key); at != settings_.end() && at->first.starts_with(key); ++at) {
      const auto& [path, value] = *at;
      if (path.size() > key.size() && path[key.size()] != '.') continue;
      const std::optional<double> number = parse_number(value);
      if (number ? number == parse_number(honoured) : value == honoured) continue;
      return fmt::format("{} is {}", key, number || value == "true" || value == "false" ? value : json_string(value));
    }
  }
  return std::nullopt;
}

void Config::require(std::initializer_list<Requirement> requirements, Verdict& verdict) const {
  if (const std::optional<std::string> setting = unmet(requirements)) {
    verdict.refuse("{}: {}, which is not supported yet. Use a model without that setting.", file_, *setting);
  }
}

void Config::fail_on(std::string_view key, std::string_view expected) const {
  fail(Fault::Input, "{}: {} is {}, but must be {}. Correct it, or download the file again.", file_, key,
       json_string(*text(key)), expected);
}

}  // namespace sfumato::checkpoint
