#include "server/base64.h"

#include <openssl/evp.h>

#include "base/error.h"

namespace sfumato::server {
namespace {

unsigned char* bytes_of(std::string& text) { return reinterpret_cast<unsigned char*>(text.data()); }

/// OpenSSL counts in `int`, both what it reads and what it writes.
int length_of(size_t bytes) {
  ensure(bytes <= size_t{1} << 30, "{} bytes are too many for base 64", bytes);
  return static_cast<int>(bytes);
}

}  // namespace

std::string to_base64(std::span<const std::byte> bytes) {
  std::string text((bytes.size() + 2) / 3 * 4, '\0');
  EVP_EncodeBlock(bytes_of(text), reinterpret_cast<const unsigned char*>(bytes.data()), length_of(bytes.size()));
  return text;
}

std::optional<std::string> from_base64(std::string_view text) {
  std::string digits;
  digits.reserve(text.size() + 2);
  for (const char digit : text) {
    if (digit == '\n' || digit == '\r' || digit == ' ' || digit == '\t') continue;
    digits += digit == '-' ? '+' : digit == '_' ? '/' : digit;
  }
  digits.erase(digits.find_last_not_of('=') + 1);
  if (digits.size() % 4 == 1 || digits.find('=') != std::string::npos) return std::nullopt;

  const size_t length = digits.size() * 3 / 4;
  digits.resize((digits.size() + 3) / 4 * 4, '=');
  std::string bytes(digits.size() / 4 * 3, '\0');
  if (EVP_DecodeBlock(bytes_of(bytes), bytes_of(digits), length_of(digits.size())) < 0) return std::nullopt;
  bytes.resize(length);
  return bytes;
}

}  // namespace sfumato::server
