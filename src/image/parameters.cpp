#include "image/parameters.h"

#include <fmt/format.h>
#include <openssl/evp.h>

#include <algorithm>
#include <array>
#include <memory>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "unicode/database.h"

namespace sfumato::image {
namespace {

std::string quoted_if_needed(const std::string& value) {
  // Readers take an opening quotation mark for the start of JSON.
  if (value.find_first_of(",:\n") == std::string::npos && !value.starts_with('"')) return value;
  return nlohmann::json(value).dump();
}

void check_openssl(bool succeeded) {
  if (!succeeded) fail(Fault::Environment, "OpenSSL cannot compute SHA-256. Check its configuration (OPENSSL_CONF).");
}

}  // namespace

std::string format_parameters(const Parameters& parameters) {
  std::vector<std::string> settings;
  settings.reserve(parameters.settings.size());
  for (const auto& [key, value] : parameters.settings) {
    settings.push_back(fmt::format("{}: {}", key, quoted_if_needed(unicode::repair_utf8(value))));
  }
  std::string text;
  if (!parameters.prompt.empty()) text += parameters.prompt + "\n";
  if (!parameters.negative_prompt.empty()) text += "Negative prompt: " + parameters.negative_prompt + "\n";
  return fmt::format("{}{}", text, fmt::join(settings, ", "));
}

std::optional<std::string> model_hash(const ByteSource& file, const std::function<bool()>& cancelled) {
  constexpr size_t kBlockBytes = size_t{1} << 20;
  constexpr size_t kBytesShown = 5;

  const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context(EVP_MD_CTX_new(), &EVP_MD_CTX_free);
  check_openssl(context && EVP_DigestInit_ex(context.get(), EVP_sha256(), nullptr) == 1);
  std::vector<std::byte> block(kBlockBytes);
  for (uint64_t offset = 0; offset < file.size(); offset += block.size()) {
    if (cancelled()) return std::nullopt;
    block.resize(std::min<uint64_t>(kBlockBytes, file.size() - offset));
    file.read(offset, block);
    check_openssl(EVP_DigestUpdate(context.get(), block.data(), block.size()) == 1);
  }
  std::array<unsigned char, EVP_MAX_MD_SIZE> digest{};
  check_openssl(EVP_DigestFinal_ex(context.get(), digest.data(), nullptr) == 1);
  return fmt::format("{:02x}", fmt::join(std::span(digest).first(kBytesShown), ""));
}

}  // namespace sfumato::image
