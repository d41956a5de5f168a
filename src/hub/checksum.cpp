#include "hub/checksum.h"

#include <fmt/format.h>
#include <openssl/evp.h>

#include <algorithm>
#include <memory>
#include <vector>

#include "base/error.h"

namespace sfumato::hub {
namespace {

void check(int result) {
  if (result != 1) fail(Fault::Environment, "OpenSSL cannot check a download. Check its configuration (OPENSSL_CONF).");
}

std::string digest(const EVP_MD* kind, std::string_view prefix, const ByteSource& file, const Listener& listener) {
  const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context(EVP_MD_CTX_new(), &EVP_MD_CTX_free);
  check(context ? EVP_DigestInit_ex(context.get(), kind, nullptr) : 0);
  check(EVP_DigestUpdate(context.get(), prefix.data(), prefix.size()));
  std::vector<std::byte> buffer(size_t{1} << 20);
  for (uint64_t done = 0; done < file.size(); done += buffer.size()) {
    listener.check_cancelled();
    const auto piece = std::span(buffer).first(std::min<uint64_t>(buffer.size(), file.size() - done));
    file.read(done, piece);
    check(EVP_DigestUpdate(context.get(), piece.data(), piece.size()));
  }
  std::vector<unsigned char> result(EVP_MD_get_size(kind));
  check(EVP_DigestFinal_ex(context.get(), result.data(), nullptr));
  return fmt::format("{:02x}", fmt::join(result, ""));
}

}  // namespace

bool has_hash(const ByteSource& file, std::string_view hash, const Listener& listener) {
  if (hash.size() == 64) return hash == digest(EVP_sha256(), "", file, listener);
  return hash == digest(EVP_sha1(), fmt::format("blob {}{}", file.size(), '\0'), file, listener);
}

}  // namespace sfumato::hub
