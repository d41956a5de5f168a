#include "checkpoint/embedded.h"

#include <span>
#include <string>

#include "base/error.h"
#include "base/memory_source.h"
#include "formats/json.h"

namespace sfumato::checkpoint {

Config embedded_config(const formats::Archive& archive, std::string_view name) {
  const auto format = archive.metadata.find(kFormatKey);
  if (format == archive.metadata.end()) return {};
  if (format->second != std::to_string(kConvertedFormat)) {
    fail(Fault::Input, "{} was converted by a newer Sfumato, to its format {}. Update Sfumato, or convert it again.",
         archive.name, formats::json_string(format->second));
  }
  const auto found = archive.metadata.find(fmt::format("{}{}", kConfigKey, name));
  if (found == archive.metadata.end()) return {};
  const MemorySource json(fmt::format("{} ({})", archive.name, found->first), std::as_bytes(std::span(found->second)));
  return {json.name(), formats::read_json_settings(json), Evidence::Metadata};
}

}  // namespace sfumato::checkpoint
