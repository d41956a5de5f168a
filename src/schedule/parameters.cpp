#include "schedule/parameters.h"

#include <fmt/core.h>

#include <array>
#include <charconv>
#include <concepts>

namespace sfumato::schedule {
namespace {

// Tuning records store these names, so none may change its meaning.

constexpr std::array<std::string_view, std::variant_size_v<Schedule>> kNames{
    "streaming", "matmul", "winograd", "attention", "tiled_matmul", "flash_attention", "strassen"};
constexpr std::array<Schedule, kNames.size()> kBlanks{Streaming{},   Matmul{},         Winograd{}, Attention{},
                                                      TiledMatmul{}, FlashAttention{}, Strassen{}};

void list(Streaming& /*schedule*/, const auto& /*each*/) {}

template <typename Product>
  requires std::same_as<Product, Matmul> || std::same_as<Product, Strassen>
void list(Product& s, const auto& each) {
  each("rows", s.rows, 32);
  each("depth", s.depth, 2560);
  each("row_tiles", s.row_tiles, 256);
  each("panels", s.panels, 64);
}

void list(Winograd& s, const auto& each) {
  each("tile", s.tile, 6);
  each("rows", s.rows, 16);
  each("depth", s.depth, 512);
  each("row_tiles", s.row_tiles, 64);
  each("round_bytes", s.round_bytes, 64 << 20);
}

void list(Attention& s, const auto& each) {
  each("query_vectors", s.query_vectors, 8);
  each("key_rows", s.key_rows, 32);
  each("value_rows", s.value_rows, 32);
  each("key_tiles", s.key_tiles, 64);
}

void list(Tiling& s, const auto& each) {
  each("down", s.down, 256);
  each("across", s.across, 64);
  each("rows", s.rows, 16);
  each("runs", s.runs, 16);
}

void list(TiledMatmul& s, const auto& each) {
  list(s.tiling, each);
  each("depth", s.depth, 256);
  each("stages", s.stages, 6);
  each("splits", s.splits, 32);
}

void list(FlashAttention& s, const auto& each) {
  list(s.tiling, each);
  each("value_runs", s.value_runs, 64);
  each("depth", s.depth, 512);
}

}  // namespace

std::vector<Parameter> parameters_of(Schedule schedule) {
  std::vector<Parameter> all;
  const auto add = [&](std::string_view name, int64_t value, int64_t most) { all.push_back({name, value, most}); };
  std::visit([&](auto& kind) { list(kind, add); }, schedule);
  return all;
}

Schedule with_parameter(Schedule schedule, size_t index, int64_t value) {
  size_t at = 0;
  const auto set = [&]<typename Field>(std::string_view, Field& field, int64_t) {
    if (at++ == index) field = static_cast<Field>(value);
  };
  std::visit([&](auto& kind) { list(kind, set); }, schedule);
  return schedule;
}

std::string to_string(const Schedule& schedule) {
  std::string text(kNames[schedule.index()]);
  for (const Parameter& parameter : parameters_of(schedule))
    text += fmt::format(" {}={}", parameter.name, parameter.value);
  return text;
}

std::optional<Schedule> parse_schedule(std::string_view text) {
  const auto take = [&](std::string_view expected) {
    const bool is_there = text.starts_with(expected);
    if (is_there) text.remove_prefix(expected.size());
    return is_there;
  };
  for (Schedule schedule : kBlanks) {
    if (!take(kNames[schedule.index()])) continue;
    size_t index = 0;
    for (const Parameter& parameter : parameters_of(schedule)) {
      if (!take(fmt::format(" {}=", parameter.name))) return std::nullopt;
      int64_t value = 0;
      text.remove_prefix(std::from_chars(text.data(), text.data() + text.size(), value).ptr - text.data());
      if (value < 1 || value > parameter.most) return std::nullopt;
      schedule = with_parameter(schedule, index++, value);
    }
    if (text.empty()) return schedule;
    break;
  }
  return std::nullopt;
}

}  // namespace sfumato::schedule
