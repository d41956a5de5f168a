#include "hub/settings.h"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <initializer_list>
#include <optional>

#include "base/error.h"
#include "formats/json.h"
#include "os/environment.h"
#include "os/file.h"

namespace sfumato::hub {
namespace {

namespace fs = std::filesystem;

std::optional<std::string> first_set(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (auto value = os::environment_variable(name)) return value;
  }
  return std::nullopt;
}

bool is_true(std::initializer_list<const char*> names) {
  std::string value = first_set(names).value_or("");
  for (char& letter : value) letter = static_cast<char>(std::toupper(static_cast<unsigned char>(letter)));
  return value == "1" || value == "ON" || value == "YES" || value == "TRUE";
}

/// Service files and containers set variables without a shell, so a leading `~` may still be there.
std::optional<fs::path> path_in(std::initializer_list<const char*> names) {
  const std::optional<std::string> value = first_set(names);
  const std::optional<fs::path> home = os::home_directory();
  if (value && home && (*value == "~" || value->starts_with("~/"))) return home->string() + value->substr(1);
  return value;
}

std::optional<fs::path> hub_home() {
  if (auto chosen = path_in({"HF_HOME"})) return chosen;
  if (const auto caches = path_in({"XDG_CACHE_HOME"})) return *caches / "huggingface";
  if (const auto home = os::home_directory()) return *home / ".cache" / "huggingface";
  return std::nullopt;
}

fs::path cache_folder() {
  if (const auto chosen = path_in({"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"})) return *chosen;
  if (const auto home = hub_home()) return *home / "hub";
  fail(Fault::Environment, "downloads have no place, because HOME is not set. Set HF_HOME to a folder for them.");
}

std::string clean_token(std::string_view text, const std::string& source) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  constexpr std::string_view kSpace = " \t\r\n";
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  text = text.substr(0, text.find_last_not_of(kSpace) + 1);
  text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
  if (std::ranges::any_of(text, [](unsigned char byte) { return byte <= ' ' || byte > '~'; })) {
    fail(Fault::Input, "{} does not hold an access token, which is one word of ASCII. Correct it or remove it.",
         source);
  }
  return std::string(text);
}

std::string find_token() {
  if (is_true({"HF_HUB_DISABLE_IMPLICIT_TOKEN"})) return {};
  for (const char* name : {"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"}) {
    std::string token = clean_token(os::environment_variable(name).value_or(""), name);
    if (!token.empty()) return token;
  }
  std::optional<fs::path> file = path_in({"HF_TOKEN_PATH"});
  if (const auto home = hub_home(); home && !file) file = *home / "token";
  const auto bytes = file ? os::try_read_file(*file) : std::nullopt;
  return bytes ? clean_token({reinterpret_cast<const char*>(bytes->data()), bytes->size()}, file->string()) : "";
}

std::optional<std::chrono::seconds> chosen_timeout() {
  constexpr double kLongest = 24 * 60 * 60;
  const std::optional<std::string> text = os::environment_variable("HF_HUB_DOWNLOAD_TIMEOUT");
  if (!text) return std::nullopt;
  const double seconds = formats::parse_number(*text).value_or(0);
  if (seconds <= 0) fail(Fault::Input, "HF_HUB_DOWNLOAD_TIMEOUT is '{}'. Set it to a number of seconds.", *text);
  return std::chrono::seconds(std::lround(std::clamp(seconds, 1.0, kLongest)));
}

}  // namespace

Settings settings_from_environment() {
  Settings settings{.endpoint = first_set({"HF_ENDPOINT"}).value_or("https://huggingface.co"),
                    .cache = cache_folder(),
                    .offline = is_true({"HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"}),
                    .certificates = first_set({"SSL_CERT_FILE"}).value_or("")};
  settings.endpoint.erase(settings.endpoint.find_last_not_of('/') + 1);
  if (settings.offline) return settings;
  settings.token = find_token();
  settings.timeout = chosen_timeout().value_or(settings.timeout);
  return settings;
}

}  // namespace sfumato::hub
