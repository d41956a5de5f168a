#include "adapters/peft_settings.h"

#include <cmath>
#include <utility>

#include "adapters/pattern.h"
#include "base/error.h"
#include "formats/json.h"

namespace sfumato::adapters {

PeftSettings::PeftSettings(std::string_view json, std::string source) : source_(std::move(source)) {
  using formats::JsonType;
  const auto refuse = [&](std::string_view cause) {
    fail(Fault::Input, "{} is damaged: {}. Download the LoRA again.", source_, cause);
  };
  if (json.size() > kMaxBytes) refuse("it is over the limit of 1 MiB");

  const auto error =
      formats::walk_json(json, [&](std::span<const std::string> path, JsonType type, std::string_view text) {
        if (path.empty() || type == JsonType::Object || type == JsonType::Null) return;
        // diffusers puts each key under its part: "unet.lora_alpha".
        const size_t dot = path[0].find('.');
        const std::string key = dot == std::string::npos ? path[0] : path[0].substr(dot + 1);
        Part& part = parts_[dot == std::string::npos ? "" : path[0].substr(0, dot)];
        if (key == "use_rslora") part.is_rank_stabilized = text == "true";

        const bool is_alpha = key == "lora_alpha" || key == "alpha" || key == "alpha_pattern";
        if (!is_alpha && key != "r" && key != "rank_pattern") return;
        const std::optional<double> number = formats::parse_number(text);
        if (!number || (!is_alpha && *number < 1)) refuse(fmt::format("its {} is not a valid number", key));
        Setting& setting = is_alpha ? part.alpha : part.rank;
        if (path.size() == 1) {
          setting.usual = number;
        } else {
          setting.patterns.emplace_back(path[1], *number);
        }
      });
  if (error) refuse(*error);
}

std::optional<double> PeftSettings::value_for(const Setting& setting, std::string_view module) const {
  if (setting.patterns.empty()) return setting.usual;
  const PatternSubject subject(module);
  for (const auto& [pattern, value] : setting.patterns) {
    const std::optional<bool> matches = subject.matches(pattern);
    if (!matches) {
      fail(Fault::Input, "{} picks modules by the expression {}, which Sfumato cannot follow. List them by name.",
           source_, formats::json_string(pattern));
    }
    if (*matches) return value;
  }
  return setting.usual;
}

std::optional<double> PeftSettings::scale_of(const ModuleName& module, int64_t rank) const {
  auto found = parts_.find(module.part);
  if (found == parts_.end()) found = parts_.find("");
  if (found == parts_.end()) return std::nullopt;
  const Part& part = found->second;
  const std::optional<double> alpha = value_for(part.alpha, module.path);
  const std::optional<double> divisor = rank > 0 ? static_cast<double>(rank) : value_for(part.rank, module.path);
  if (!alpha || !divisor) return std::nullopt;
  return *alpha / (part.is_rank_stabilized ? std::sqrt(*divisor) : *divisor);
}

}  // namespace sfumato::adapters
