#include "package/manifest.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <type_traits>
#include <utility>

#include "base/error.h"
#include "base/hash.h"
#include "checkpoint/sources.h"
#include "formats/json.h"
#include "package/schema.h"

namespace sfumato::package {
namespace {

using Json = nlohmann::ordered_json;

constexpr const char* kChecksumKey = "checksum";

template <typename T, template <typename...> typename Template>
constexpr bool kIsA = false;
template <template <typename...> typename Template, typename... Arguments>
constexpr bool kIsA<Template<Arguments...>, Template> = true;

enum class Reasons : uint8_t { Keep, Drop };

/// `value` is not changed. It is not const only because the schema also serves for reading.
template <typename T>
Json encode(T& value, Reasons reasons = Reasons::Keep) {
  if constexpr (std::is_enum_v<T>) {
    constexpr auto kWords = schema::words(T{});
    const auto word = std::ranges::find(kWords, value, &schema::Word<T>::value);
    ensure(word != kWords.end(), "a manifest has no word for the value {}", static_cast<int>(value));
    return word->text;
  } else if constexpr (std::is_arithmetic_v<T> || std::is_same_v<T, std::string>) {
    return value;
  } else if constexpr (kIsA<T, std::optional>) {
    return value ? encode(*value, reasons) : Json();
  } else if constexpr (kIsA<T, std::vector>) {
    Json array = Json::array();
    for (auto& item : value) array.push_back(encode(item, reasons));
    return array;
  } else {
    Json object = Json::object();
    if (std::is_same_v<T, checkpoint::Reason> && reasons == Reasons::Drop) return object;
    schema::fields(value, [&](const char* key, auto& member) { object[key] = encode(member, reasons); });
    return object;
  }
}

/// False if anything is of the wrong kind, out of range or an unknown word. A member whose key is absent is left alone.
template <typename T>
bool decode(const Json& json, T& value) {
  if constexpr (std::is_enum_v<T>) {
    constexpr auto kWords = schema::words(T{});
    const auto word = std::ranges::find_if(kWords, [&](const auto& each) { return json == each.text; });
    if (word != kWords.end()) value = word->value;
    return word != kWords.end();
  } else if constexpr (std::is_integral_v<T> && !std::is_same_v<T, bool>) {
    const bool fits = json.is_number_unsigned() ? std::in_range<T>(json.get<uint64_t>())
                                                : json.is_number_integer() && std::in_range<T>(json.get<int64_t>());
    if (fits) json.get_to(value);
    return fits;
  } else if constexpr (std::is_arithmetic_v<T> || std::is_same_v<T, std::string>) {
    const bool fits =
        std::is_same_v<T, bool> ? json.is_boolean() : (std::is_arithmetic_v<T> ? json.is_number() : json.is_string());
    if (fits) json.get_to(value);
    return fits;
  } else if constexpr (kIsA<T, std::optional>) {
    return json.is_null() || decode(json, value.emplace());
  } else if constexpr (kIsA<T, std::vector>) {
    return json.is_array() &&
           std::all_of(json.begin(), json.end(), [&](const Json& item) { return decode(item, value.emplace_back()); });
  } else {
    bool sound = json.is_object();
    schema::fields(value, [&](const char* key, auto& member) {
      if (const auto found = json.find(key); found != json.end()) sound = decode(*found, member) && sound;
    });
    return sound;
  }
}

/// The builder's folders are no business of those who get the package.
void shorten_paths(Json& json) {
  const auto shorten = [](Json& path) { path = std::string(checkpoint::base_name(path.get<std::string>())); };
  if (json.contains("evidence") && (json["evidence"] == "config" || json["evidence"] == "sidecar")) {
    shorten(json["source"]);
  }
  if (json.contains("class_name")) shorten(json["file"]);
  if (!json.is_structured()) return;
  for (Json& child : json) shorten_paths(child);
}

std::string print(const Json& json) { return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n"; }

bool has_few_pieces(const StoredFile& file) { return file.shard_bytes == 0 || file.bytes / file.shard_bytes < 100000; }

bool is_plain_name(const std::string& name) {
  return !name.empty() && !name.starts_with('.') && name.find_first_of("/\\") == std::string::npos;
}

}  // namespace

std::vector<std::string> StoredFile::pieces() const {
  if (shard_bytes == 0) return {name};
  std::vector<std::string> names;
  for (uint64_t left = bytes; left > 0; left -= std::min(left, shard_bytes)) {
    names.push_back(fmt::format("{}.{:03}.bin", name, names.size()));
  }
  return names;
}

void fail_damaged(const std::string& folder, std::string_view cause) {
  fail(Fault::Input, "the package {} is damaged: {}. Copy it again, or make it again with `sfumato build`.", folder,
       cause);
}

std::optional<std::string> manifest_checksum(std::string_view text) {
  std::string values;
  const auto problem =
      formats::walk_json(text, [&](std::span<const std::string> path, formats::JsonType, std::string_view value) {
        if (path.size() == 1 && path[0] == kChecksumKey) return;
        for (const std::string& key : path) values.append(key).push_back('\0');
        values.append(value).push_back('\n');
      });
  return problem ? std::nullopt : std::optional(hash_of(values).hex());
}

std::string write_manifest(const Manifest& manifest) {
  Manifest copy = manifest;
  Json json = encode(copy);
  shorten_paths(json);
  json[kChecksumKey] = manifest_checksum(print(json)).value();
  return print(json);
}

Manifest read_manifest(std::string_view text, const std::string& folder) {
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  // This goes first, since it also bounds the nesting.
  const std::optional<std::string> checksum = manifest_checksum(text);
  if (!checksum) fail_damaged(folder, fmt::format("{} is not valid JSON", kManifestName));
  const Json json = Json::parse(text, nullptr, /*allow_exceptions=*/false);

  Manifest manifest;
  const bool understood = decode(json, manifest);
  const bool intact = json.contains(kChecksumKey) && json[kChecksumKey] == *checksum;
  // A later format may be summed in another way.
  if (manifest.version > kFormatVersion || (intact && !understood)) {
    fail(Fault::Input,
         "{} was made by a later Sfumato ({}, in package format {}), and this one cannot read it. Upgrade Sfumato, or "
         "use the package's own {}.",
         folder, formats::json_string(manifest.made_by), manifest.version, kRunnerName);
  }
  if (!intact) fail_damaged(folder, fmt::format("{} does not match its checksum", kManifestName));
  if (!is_plain_name(manifest.kernel_file.name) ||
      !std::ranges::all_of(manifest.weight_files, is_plain_name, &StoredFile::name)) {
    fail_damaged(folder, fmt::format("{} names a file outside it", kManifestName));
  }
  if (!std::ranges::all_of(manifest.weight_files, has_few_pieces) || !has_few_pieces(manifest.kernel_file)) {
    fail_damaged(folder, fmt::format("{} cuts a file into far too many pieces", kManifestName));
  }
  return manifest;
}

std::string to_json(const target::Target& target) {
  target::Target copy = target;
  return print(encode(copy));
}

std::optional<std::string_view> differing_component(checkpoint::ModelSpec a, checkpoint::ModelSpec b) {
  for (checkpoint::ModelSpec* model : {&a, &b}) {
    // Text to image needs no encoder, so its kernels are missed only when they are wanted.
    model->vae.down = {};
    // The host applies these.
    model->vae.latent_scale = {};
    for (checkpoint::TextEncoderSpec& encoder : model->text_encoders) encoder.pad_token = {};
  }
  const auto differ = [](auto& one, auto& other) { return encode(one, Reasons::Drop) != encode(other, Reasons::Drop); };
  if (differ(a.unet, b.unet)) return "UNet";
  if (differ(a.text_encoders, b.text_encoders)) return "text encoder";
  if (differ(a.vae, b.vae)) return "VAE";
  return std::nullopt;
}

}  // namespace sfumato::package
