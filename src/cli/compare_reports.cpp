#include "cli/compare_reports.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "base/byte_count.h"

namespace sfumato::cli {
namespace {

using compare::Compared;
using compare::Measures;
using compare::Pair;
using Json = nlohmann::ordered_json;

constexpr std::pair<const char*, double Measures::*> kTimes[] = {{"load", &Measures::load},
                                                                 {"step", &Measures::step},
                                                                 {"decode", &Measures::decode},
                                                                 {"picture", &Measures::picture}};

std::string figure(std::optional<double> value, int decimals) {
  return value ? fmt::format("{:.{}f}", *value, decimals) : "-";
}

std::string costs_table(const Compared& compared) {
  const auto& [first, second] = compared.sides;
  std::string text = fmt::format("{:<12} {:>11} {:>11} {:>7}\n", "", "A", "B", "B / A");
  const auto row = [&](const char* name, std::optional<double> a, std::optional<double> b, const auto& show) {
    if (!a && !b) return;
    text += fmt::format("{:<12} {:>11} {:>11} {:>7}\n", name, a ? show(*a) : "-", b ? show(*b) : "-",
                        a > 0 && b ? figure(*b / *a, 2) : "-");
  };
  const auto bytes = [](double value) { return format_bytes(static_cast<uint64_t>(value)); };
  for (const auto& [name, seconds] : kTimes) {
    row(name, first.measures.*seconds, second.measures.*seconds, [](double value) { return figure(value, 3) + " s"; });
  }
  row("peak memory", first.measures.peak_memory_bytes, second.measures.peak_memory_bytes, bytes);
  row("GPU memory", first.measures.gpu_memory_bytes, second.measures.gpu_memory_bytes, bytes);
  row("CLIP score", first.clip_score, second.clip_score, [](double value) { return figure(value, 2); });
  return text;
}

/// One line's worth of UTF-8.
std::string opening_of(std::string prompt) {
  size_t end = 60;
  std::ranges::replace(prompt, '\n', ' ');
  if (prompt.size() <= end) return prompt;
  while (end > 0 && (prompt[end] & 0xC0) == 0x80) --end;
  return prompt.substr(0, end) + "...";
}

std::string decibels_of(const Pair& pair) {
  if (pair.flagged) return "flagged";
  return std::isinf(*pair.psnr) ? "identical" : figure(pair.psnr, 2);
}

std::string pairs_table(const Compared& compared) {
  const bool has_scores = compared.sides.front().clip_score.has_value();
  const auto scores = [&](std::string_view a, std::string_view b) {
    return has_scores ? fmt::format(" {:>7} {:>7}", a, b) : "";
  };
  std::string text =
      fmt::format("{:>9} {:>7}{} {:>10}  Prompt\n", "PSNR, dB", "SSIM", scores("CLIP A", "CLIP B"), "Seed");
  for (const Pair& pair : compared.pairs) {
    text += fmt::format("{:>9} {:>7}{} {:>10}  {}\n", decibels_of(pair), figure(pair.ssim, 4),
                        scores(figure(pair.clip_scores[0], 2), figure(pair.clip_scores[1], 2)), pair.seed,
                        opening_of(pair.prompt));
  }
  return text;
}

std::string verdict_of(const Compared& compared) {
  const auto& [psnr, ssim] = std::pair(compared.psnr, compared.ssim);
  std::string text;
  if (compared.identical > 0)
    text = fmt::format("Identical pairs: {} of {}\n", compared.identical, compared.pairs.size());
  if (!psnr) return text;
  text += fmt::format("PSNR{}: mean {:.2f} dB, lowest {:.2f} dB\n", text.empty() ? "" : " of the rest", psnr->mean,
                      psnr->least);
  if (ssim) text += fmt::format("SSIM: mean {:.4f}, lowest {:.4f}\n", ssim->mean, ssim->least);
  return text;
}

/// JSON has no infinity.
template <typename Number>
Json or_null(std::optional<Number> value) {
  return value && std::isfinite(*value) ? Json(*value) : Json();
}

Json json_of(const compare::Side& side) {
  Json seconds;
  for (const auto& [name, member] : kTimes) seconds[name] = side.measures.*member;
  return {{"label", side.label},
          {"device", side.machine.device},
          {"target", side.machine.target},
          {"precision", side.machine.precision},
          {"seconds", seconds},
          {"peak_memory_bytes", side.measures.peak_memory_bytes},
          {"gpu_memory_bytes", or_null(side.measures.gpu_memory_bytes)},
          {"clip_score", or_null(side.clip_score)}};
}

Json json_of(const std::optional<compare::Spread>& spread) {
  return spread ? Json{{"mean", spread->mean}, {"lowest", spread->least}} : Json();
}

}  // namespace

std::string as_text(const Compared& compared) {
  std::string text;
  for (size_t index = 0; index < 2; ++index) {
    const compare::Side& side = compared.sides[index];
    text += fmt::format("{}: {}\n   {}, {}, in {}\n", compare::kSideNames[index], side.label, side.machine.device,
                        side.machine.target, side.machine.precision);
  }
  return fmt::format("{}\n{}\n{}\n{}", text, costs_table(compared), pairs_table(compared), verdict_of(compared));
}

std::string as_json(const Compared& compared, const std::vector<std::string>& warnings) {
  Json pairs = Json::array();
  for (const Pair& pair : compared.pairs) {
    pairs.push_back({{"prompt", pair.prompt},
                     {"seed", pair.seed},
                     {"flagged", pair.flagged},
                     {"identical", std::isinf(pair.psnr.value_or(0))},
                     {"psnr", or_null(pair.psnr)},
                     {"ssim", or_null(pair.ssim)},
                     {"clip_score_a", or_null(pair.clip_scores[0])},
                     {"clip_score_b", or_null(pair.clip_scores[1])}});
  }
  const Json json{{"a", json_of(compared.sides[0])},
                  {"b", json_of(compared.sides[1])},
                  {"psnr", json_of(compared.psnr)},
                  {"ssim", json_of(compared.ssim)},
                  {"identical", compared.identical},
                  {"pairs", pairs},
                  {"sheet", compared.sheet.empty() ? Json() : Json(compared.sheet.string())},
                  {"warnings", warnings}};
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace sfumato::cli
