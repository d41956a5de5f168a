#include "web/fields.h"

#include <fmt/ranges.h>

#include <cmath>

#include "base/error.h"

namespace sfumato::web {

using formats::JsonType;

Fields::Fields(std::string_view json) {
  const auto problem =
      formats::walk_json(json, [&](std::span<const std::string> path, JsonType type, std::string_view text) {
        if (path.empty() || type == JsonType::Null) return;
        values_[fmt::format("{}", fmt::join(path, "."))] = {type == JsonType::Unsigned ? JsonType::Number : type,
                                                            std::string(text)};
      });
  if (problem) fail(Fault::Input, "the request cannot be read: {}.", *problem);
}

std::optional<std::string> Fields::take(std::string_view name, JsonType type, std::string_view wanted) {
  const auto found = values_.find(name);
  if (found == values_.end()) return std::nullopt;
  if (found->second.type != type) fail(Fault::Input, "{} must be {}.", name, wanted);
  return std::move(values_.extract(found).mapped().text);
}

std::optional<std::string> Fields::text(std::string_view name) { return take(name, JsonType::String, "a string"); }

std::optional<double> Fields::number(std::string_view name) {
  const std::optional<std::string> digits = take(name, JsonType::Number, "a number");
  return digits ? formats::parse_number(*digits) : std::nullopt;
}

std::optional<int64_t> Fields::integer(std::string_view name) {
  // Beyond this, JavaScript's numbers are not exact.
  constexpr int64_t kLargest = (int64_t{1} << 53) - 1;
  const std::optional<double> value = number(name);
  if (!value) return std::nullopt;
  if (*value != std::floor(*value)) fail(Fault::Input, "{} {} is not a whole number.", name, *value);
  if (std::abs(*value) > static_cast<double>(kLargest)) {
    fail(Fault::Input, "{} {} is out of range. The largest whole number that a page can give is {}.", name, *value,
         kLargest);
  }
  return static_cast<int64_t>(*value);
}

bool Fields::flag(std::string_view name) { return take(name, JsonType::Boolean, "true or false") == "true"; }

std::vector<std::string> Fields::objects(std::string_view name) {
  std::vector<std::string> names;
  if (!take(name, JsonType::Array, "an array")) return names;
  while (true) {
    std::string next = fmt::format("{}.{}", name, names.size());
    if (!take(next, JsonType::Object, "an object")) return names;
    names.push_back(std::move(next));
  }
}

void Fields::check_all_taken() const {
  if (values_.empty()) return;
  fail(Fault::Input, "{} is not a setting that Sfumato has. sfumato.d.ts lists them.",
       formats::json_string(values_.begin()->first));
}

}  // namespace sfumato::web
