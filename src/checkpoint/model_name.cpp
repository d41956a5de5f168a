#include "checkpoint/model_name.h"

#include <string>

#include "base/ascii.h"
#include "checkpoint/sources.h"
#include "formats/json.h"

namespace sfumato::checkpoint {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

bool is_lower(char letter) { return letter >= 'a' && letter <= 'z'; }
bool is_upper(char letter) { return letter >= 'A' && letter <= 'Z'; }

bool starts_word(std::string_view name, size_t at) {
  return at == 0 || (is_lower(name[at - 1]) ? is_upper(name[at]) : !is_upper(name[at - 1]));
}

}  // namespace

std::vector<std::string_view> names_in(std::string_view path) {
  const size_t repository = path.rfind("models--");
  if (repository == kNowhere) return {base_name(path)};
  return {base_name(path), path.substr(repository, path.find_first_of("/\\", repository) - repository)};
}

bool mentions(std::string_view name, std::string_view word) {
  // A long word counts even at the end of another, as in "sdxlturbo". A short one turns up there by chance.
  constexpr size_t kLong = 5;
  const std::string lower = ascii_lower(std::string(name));
  for (size_t at = lower.find(word); at != kNowhere; at = lower.find(word, at + 1)) {
    const size_t end = at + word.size();
    if ((end == name.size() || !is_lower(name[end])) && (word.size() >= kLong || starts_word(name, at))) return true;
  }
  return false;
}

std::optional<int64_t> steps_in(std::string_view name) {
  constexpr int64_t kMostSteps = 16;
  const std::string lower = ascii_lower(std::string(name));
  const size_t word = lower.find("step");
  if (word == kNowhere) return std::nullopt;
  std::string_view before = name.substr(0, word);
  before = before.substr(0, before.find_last_not_of("-_ ") + 1);
  const std::optional<double> steps = formats::parse_number(before.substr(before.find_last_not_of("0123456789") + 1));
  return steps >= 1 && steps <= kMostSteps ? std::optional(static_cast<int64_t>(*steps)) : std::nullopt;
}

void take_preset_from_lora(ModelSpec& spec, std::string_view name) {
  if (spec.preset.reason.evidence != Evidence::Convention) return;
  const std::optional<int64_t> steps = steps_in(name);
  // Without a count of steps, a LoRA of that name draws thunderstorms.
  const bool is_lightning = steps && mentions(name, name_of(Preset::Lightning));
  if (!is_lightning && !mentions(name, name_of(Preset::Lcm))) return;
  spec.preset = {is_lightning ? Preset::Lightning : Preset::Lcm,
                 {Evidence::FileName, "the name of the LoRA " + std::string(name)}};
  spec.preset_steps = steps;
}

}  // namespace sfumato::checkpoint
