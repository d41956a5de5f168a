#include "cli/values.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <filesystem>
#include <sstream>

#include "base/ascii.h"
#include "base/error.h"

namespace sfumato::cli {
namespace {

template <typename Number>
std::optional<Number> read_whole(std::string_view text) {
  Number value{};
  const auto [stop, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || stop != text.data() + text.size()) return std::nullopt;
  return value;
}

/// libc++ has no from_chars for these.
template <>
std::optional<double> read_whole<double>(std::string_view text) {
  if (text.starts_with('+') || text.find_first_not_of("0123456789+-.eE") != std::string_view::npos) return std::nullopt;
  std::istringstream stream{std::string(text)};
  stream.imbue(std::locale::classic());
  double value = 0;
  return stream >> value && stream.eof() ? std::optional(value) : std::nullopt;
}

}  // namespace

int64_t parse_integer(std::string_view flag, std::string_view text) {
  if (const auto value = read_whole<int64_t>(text)) return *value;
  fail(Fault::Input, "{} needs a whole number in its range, not '{}'.", flag, text);
}

double parse_number(std::string_view flag, std::string_view text) {
  if (const auto value = read_whole<double>(text); value && std::isfinite(*value)) return *value;
  fail(Fault::Input, "{} needs a number such as 7.5, not '{}'.", flag, text);
}

std::optional<uint64_t> parse_seed(std::string_view flag, std::string_view text) {
  if (text == "-1") return std::nullopt;
  if (const auto value = read_whole<uint64_t>(text)) return value;
  fail(Fault::Input, "{} needs a whole number from 0 to 2^64 - 1, or -1 for a random one, not '{}'.", flag, text);
}

uint64_t parse_bytes(std::string_view flag, std::string_view text) {
  constexpr std::string_view kUnits = "kmgt";
  const std::string lowered = lower_case(text);
  const size_t unit_at = std::min(lowered.find_first_of(kUnits), lowered.size());
  const std::string_view digits = std::string_view(lowered).substr(0, unit_at);
  const std::string_view unit = std::string_view(lowered).substr(unit_at);

  const std::optional<double> number = read_whole<double>(digits.substr(0, digits.find_last_not_of(' ') + 1));
  const bool unit_is_known = unit.size() <= 1 || unit.substr(1) == "b" || unit.substr(1) == "ib";
  const int power = unit.empty() ? 0 : static_cast<int>(kUnits.find(unit.front())) + 1;
  const double bytes = std::ldexp(number.value_or(0), 10 * power);
  if (unit_is_known && bytes >= 1 && bytes < 0x1p63) return static_cast<uint64_t>(bytes);
  fail(Fault::Input, "{} needs a size such as 2.5G or 800M, not '{}'.", flag, text);
}

double parse_seconds(std::string_view flag, std::string_view text) {
  constexpr std::string_view kUnits = "smh";
  constexpr double kWeek = 7 * 24 * 3600;
  const std::string lowered = lower_case(text);
  double seconds = 0;
  std::string_view rest = lowered;
  for (size_t unit = rest.find_first_of(kUnits); unit < rest.size(); unit = rest.find_first_of(kUnits)) {
    const std::optional<double> number = read_whole<double>(rest.substr(0, unit));
    if (!number || *number < 0) break;
    seconds += *number * std::pow(60, kUnits.find(rest[unit]));
    rest.remove_prefix(unit + (rest.substr(unit).starts_with("min") ? 3 : 1));
  }
  if (rest.empty() && seconds > 0 && seconds <= kWeek) return seconds;
  fail(Fault::Input, "{} needs a time of up to a week, with its unit, such as 90s, 10m or 1h30m, not '{}'.", flag,
       text);
}

std::pair<std::string, std::optional<double>> parse_scaled_path(std::string_view flag, std::string_view text) {
  const auto exists = [](std::string_view path) {
    std::error_code ignored;
    return std::filesystem::exists(path, ignored);
  };
  const size_t colon = text.rfind(':');
  if (colon == std::string_view::npos || exists(text)) return {parse_path(flag, text), std::nullopt};
  const std::string_view path = text.substr(0, colon);
  const std::string_view scale = text.substr(colon + 1);
  const bool is_drive = colon == 1 && std::isalpha(static_cast<unsigned char>(text[0])) != 0;
  // After a real file's name it can only be a scale, however it is mistyped.
  if (!exists(path) && (is_drive || !read_whole<double>(scale))) return {std::string(text), std::nullopt};
  return {parse_path(flag, path), parse_number(fmt::format("the scale of {} {}", flag, path), scale)};
}

std::string lower_case(std::string_view text) { return ascii_lower(std::string(text)); }

}  // namespace sfumato::cli
