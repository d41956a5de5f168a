#include "adapters/tags.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>

#include "adapters/update.h"
#include "base/ascii.h"
#include "base/error.h"
#include "formats/json.h"

namespace sfumato::adapters {
namespace {

using formats::json_string;
constexpr size_t kNowhere = std::string_view::npos;

bool starts_as(std::string_view text, std::string_view lower) {
  return ascii_lower(std::string(text.substr(0, lower.size()))) == lower;
}

bool starts_lora(std::string_view text) { return starts_as(text, "<lora:") || starts_as(text, "<lyco:"); }

/// Python also takes "+1", "-.5" and "1.".
std::optional<double> parse_float(std::string_view text) {
  const double sign = text.starts_with('-') ? -1 : 1;
  if (text.starts_with('-') || text.starts_with('+')) text.remove_prefix(1);
  if (text.ends_with('.')) text.remove_suffix(1);
  const std::optional<double> number = text.starts_with('-') ? std::nullopt : formats::parse_number(text);
  return number ? std::optional(sign * *number) : std::nullopt;
}

/// `text` has its angle brackets.
Tag parse_tag(std::string_view text, std::vector<std::string>& warnings) {
  const auto refuse = [&](std::string_view cause) {
    fail(Fault::Input, "--prompt: {} {}. Write it as <lora:name:0.8>.", json_string(text), cause);
  };
  std::vector<std::string_view> items;
  for (size_t colon = text.find(':'); colon != kNowhere; colon = text.find(':', colon + 1)) {
    items.push_back(trim_blanks(text.substr(colon + 1, text.find_first_of(":>", colon + 1) - colon - 1)));
  }
  if (items[0].empty()) refuse("names no LoRA");

  constexpr std::array<std::string_view, 3> kKeys{"te", "unet", "dyn"};
  std::array<std::optional<double>, kKeys.size()> numbers;
  size_t position = 0;
  for (const std::string_view item : std::span(items).subspan(1)) {
    const size_t equals = item.find('=');
    const size_t slot =
        equals == kNowhere ? position++ : std::ranges::find(kKeys, trim_blanks(item.substr(0, equals))) - kKeys.begin();
    const std::string_view value = equals == kNowhere ? item : trim_blanks(item.substr(equals + 1));
    if (value.empty()) continue;
    if (slot >= kKeys.size()) {
      warnings.push_back(fmt::format("has {} for the LoRA {}, which is not supported and has no effect.",
                                     json_string(item), json_string(items[0])));
      continue;
    }
    numbers[slot] = parse_float(value);
    if (!numbers[slot]) refuse(fmt::format("has {} where a number belongs", json_string(value)));
  }

  const auto& [text_scale, unet_scale, ranks] = numbers;
  if (ranks && (*ranks < 1 || *ranks != std::floor(*ranks))) refuse("must keep a whole number of ranks, from 1");
  return {std::string(items[0]), unet_scale.value_or(text_scale.value_or(1)), text_scale.value_or(1),
          static_cast<int64_t>(std::min<double>(ranks.value_or(0), kMaxRank))};
}

}  // namespace

std::string Tag::text() const {
  return fmt::format("<lora:{}:{}{}{}>", name, text_scale,
                     unet_scale != text_scale ? fmt::format(":{}", unet_scale) : "",
                     max_rank > 0 ? fmt::format(":dyn={}", max_rank) : "");
}

TaggedPrompt take_tags(std::string_view prompt) {
  TaggedPrompt result;
  bool has_unclosed = false;
  while (!prompt.empty()) {
    const size_t stop = prompt.find_first_of("<>", 1);
    const bool is_closed = stop != kNowhere && prompt[stop] == '>';
    const std::string_view piece = prompt.substr(0, is_closed ? stop + 1 : stop);
    prompt.remove_prefix(piece.size());
    if (is_closed && starts_lora(piece)) {
      result.tags.push_back(parse_tag(piece, result.warnings));
    } else if (is_closed && starts_as(piece, "<hypernet:")) {
      result.warnings.push_back(fmt::format("has {}, but hypernetworks are not supported.", json_string(piece)));
    } else {
      has_unclosed = has_unclosed || starts_lora(piece);
      result.words += piece;
    }
  }
  if (has_unclosed) result.warnings.emplace_back("has a <lora: with no > to close it, which is read as plain words.");
  return result;
}

bool mentions_lora(std::string_view text) {
  for (size_t at = text.find('<'); at != kNowhere; at = text.find('<', at + 1)) {
    if (starts_lora(text.substr(at))) return true;
  }
  return false;
}

}  // namespace sfumato::adapters
