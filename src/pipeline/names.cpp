#include "pipeline/names.h"

#include <algorithm>
#include <array>
#include <string>

#include "base/error.h"

namespace sfumato::pipeline {
namespace {

struct Names {
  std::string_view name;
  std::string_view label;
  /// Already simplified.
  std::array<std::string_view, 5> others;
};

// In the order of the enums.
constexpr std::array<Names, 12> kSamplers = {{
    {"euler", "Euler", {"keuler", "eulerdiscrete"}},
    {"euler-a", "Euler a", {"eulerancestral", "keulera", "keulerancestral", "eulerancestraldiscrete"}},
    {"dpm++2m", "DPM++ 2M", {"kdpmpp2m", "dpmsolvermultistep"}},
    {"ddim", "DDIM", {}},
    {"pndm", "PLMS", {}},
    {"heun", "Heun", {"kheun", "heundiscrete"}},
    {"lms", "LMS", {"klms", "lmsdiscrete"}},
    {"dpm++2m-sde", "DPM++ 2M SDE", {"kdpmpp2msde", "dpmpp2msdegpu", "sdedpmsolverpp"}},
    {"dpm++sde", "DPM++ SDE", {"kdpmppsde", "dpmppsdegpu", "dpmsolversde"}},
    {"unipc", "UniPC", {"unipcbh2", "unipcmultistep"}},
    {"lcm", "LCM", {"klcm"}},
    {"tcd", "TCD", {}},
}};
constexpr std::array<Names, 6> kSchedules = {{
    {"leading", "DDIM", {"ddimuniform"}},
    {"trailing", "SGM Uniform", {"simple"}},
    {"linspace", "Uniform", {"normal", "discrete"}},
    {"karras", "Karras", {"ka"}},
    {"exponential", "Exponential", {"exp"}},
    {"lcm", "LCM", {}},
}};
constexpr std::array<Names, 2> kRngs = {{{"cpu", "CPU", {}}, {"cuda", "NV", {"gpu"}}}};

/// "DPM++ 2M" and "dpmpp_2m" both become "dpmpp2m".
std::string simplify(std::string_view spelling) {
  std::string simple;
  for (const char c : spelling) {
    if (c == ' ' || c == '-' || c == '_') continue;
    simple += c == '+' ? 'p' : c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  }
  return simple;
}

template <typename Enum>
std::optional<Enum> find(std::span<const Names> table, std::string_view simple) {
  const auto row = std::ranges::find_if(table, [&](const Names& names) {
    return simple == simplify(names.name) || simple == simplify(names.label) ||
           std::ranges::count(names.others, simple) > 0;
  });
  if (simple.empty() || row == table.end()) return std::nullopt;
  return static_cast<Enum>(row - table.begin());
}

[[noreturn]] void fail_unknown(std::string_view flag, std::string_view spelling, std::span<const Names> table) {
  std::string choices;
  for (const Names& names : table) choices += fmt::format("{}{}", choices.empty() ? "" : ", ", names.name);
  fail(Fault::Input, "{} '{}' is not one that Sfumato has. Choose from {}.", flag, spelling, choices);
}

template <typename Enum>
std::vector<Enum> every(std::span<const Names> table) {
  std::vector<Enum> all(table.size());
  for (size_t index = 0; index < all.size(); ++index) all[index] = static_cast<Enum>(index);
  return all;
}

}  // namespace

std::vector<Sampler> every_sampler() { return every<Sampler>(kSamplers); }
std::vector<Schedule> every_schedule() { return every<Schedule>(kSchedules); }

std::string_view name_of(Sampler sampler) { return kSamplers[static_cast<size_t>(sampler)].name; }
std::string_view name_of(Schedule schedule) { return kSchedules[static_cast<size_t>(schedule)].name; }
std::string_view name_of(Rng rng) { return kRngs[static_cast<size_t>(rng)].name; }
std::string_view label_of(Sampler sampler) { return kSamplers[static_cast<size_t>(sampler)].label; }
std::string_view label_of(Schedule schedule) { return kSchedules[static_cast<size_t>(schedule)].label; }
std::string_view label_of(Rng rng) { return kRngs[static_cast<size_t>(rng)].label; }

std::optional<SamplerChoice> find_sampler(std::string_view spelling) {
  constexpr std::string_view kClassSuffix = "scheduler";
  std::string simple = simplify(spelling);
  if (simple.ends_with(kClassSuffix)) simple.resize(simple.size() - kClassSuffix.size());
  if (const auto sampler = find<Sampler>(kSamplers, simple)) return SamplerChoice{*sampler, std::nullopt};

  constexpr size_t kLongestSampler = 32;
  for (size_t split = 1; split < std::min(simple.size(), kLongestSampler); ++split) {
    const auto sampler = find<Sampler>(kSamplers, std::string_view(simple).substr(0, split));
    const auto schedule = find<Schedule>(kSchedules, std::string_view(simple).substr(split));
    if (sampler && schedule) return SamplerChoice{*sampler, schedule};
  }
  return std::nullopt;
}

SamplerChoice parse_sampler(std::string_view spelling) {
  if (const auto choice = find_sampler(spelling)) return *choice;
  fail_unknown("--sampler", spelling, kSamplers);
}

std::optional<Schedule> find_schedule(std::string_view spelling) {
  return find<Schedule>(kSchedules, simplify(spelling));
}

std::optional<Schedule> parse_schedule(std::string_view spelling) {
  const std::string simple = simplify(spelling);
  if (simple == "automatic") return std::nullopt;
  if (const auto schedule = find<Schedule>(kSchedules, simple)) return schedule;
  fail_unknown("--schedule", spelling, kSchedules);
}

Rng parse_rng(std::string_view spelling) {
  if (const auto rng = find<Rng>(kRngs, simplify(spelling))) return *rng;
  fail_unknown("--rng", spelling, kRngs);
}

}  // namespace sfumato::pipeline
