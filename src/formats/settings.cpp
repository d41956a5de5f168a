#include "formats/settings.h"

#include <fmt/ranges.h>

#include "base/error.h"
#include "formats/impostors.h"
#include "formats/json.h"

namespace sfumato::formats {
namespace {

/// Python writes Infinity and NaN, which JSON lacks, into diffusers' scheduler configs. They become strings.
std::string quote_non_numbers(std::string_view document) {
  std::string json;
  for (bool in_string = false; !document.empty();) {
    size_t length = in_string && document[0] == '\\' ? 2 : 1;
    bool needs_quotes = false;
    for (const std::string_view word : {"-Infinity", "Infinity", "NaN"}) {
      if (in_string || !document.starts_with(word)) continue;
      length = word.size();
      needs_quotes = true;
    }
    const std::string_view token = document.substr(0, length);
    json += needs_quotes ? json_string(token) : token;
    in_string ^= token == "\"";
    document.remove_prefix(token.size());
  }
  return json;
}

}  // namespace

Settings read_json_settings(const ByteSource& file) {
  constexpr uint64_t kMaxBytes = 16 << 20;
  const auto refuse = [&](std::string_view cause) {
    fail(Fault::Input, "{} is damaged: {}. Correct it, or download it again.", file.name(), cause);
  };
  refuse_failed_download(file);
  if (file.size() > kMaxBytes) refuse("it is over the limit of 16 MiB for a config");
  std::string document(file.size(), '\0');
  file.read(0, std::as_writable_bytes(std::span(document)));
  document = quote_non_numbers(document);

  Settings settings;
  uint64_t held = 0;  // Each value repeats its parents' keys, so this can outgrow the file.
  const auto error = walk_json(document, [&](std::span<const std::string> path, JsonType type, std::string_view text) {
    if (path.empty() && type != JsonType::Object) refuse("it is not a JSON object");
    if (type == JsonType::Null || type == JsonType::Array || type == JsonType::Object) return;
    std::string key = fmt::format("{}", fmt::join(path, "."));
    held += key.size();
    if (held > kMaxBytes) refuse("it has too many settings for a config");
    settings[std::move(key)] = text;
  });
  if (error) refuse(*error);
  return settings;
}

}  // namespace sfumato::formats
