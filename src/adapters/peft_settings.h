#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "adapters/dialects.h"

namespace sfumato::adapters {

/// PEFT keeps alpha out of the tensors, in JSON: a file's metadata, or adapter_config.json beside it.
class PeftSettings {
 public:
  /// A pattern for each module of SDXL takes a fifth of this.
  static constexpr size_t kMaxBytes = 1 << 20;

  PeftSettings() = default;
  /// `source` is what messages call the document.
  PeftSettings(std::string_view json, std::string source);

  /// What multiplies a module's change, if the settings say. `rank` is its tensors', or zero if they do not tell.
  std::optional<double> scale_of(const ModuleName& module, int64_t rank) const;

 private:
  /// A number that some modules may have otherwise. The first pattern that matches counts.
  struct Setting {
    std::optional<double> usual;
    std::vector<std::pair<std::string, double>> patterns;
  };
  struct Part {
    Setting alpha;
    Setting rank;
    bool is_rank_stabilized = false;
  };

  std::optional<double> value_for(const Setting& setting, std::string_view module) const;

  std::string source_;
  /// Those that name no part are under "".
  std::map<std::string, Part, std::less<>> parts_;
};

}  // namespace sfumato::adapters
