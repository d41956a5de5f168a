#include "digest/digest.h"

#include <fmt/ranges.h>
#include <openssl/evp.h>

#include <algorithm>
#include <memory>
#include <vector>

#include "base/error.h"

namespace sfumato::digest {
namespace {

constexpr size_t kBlockBytes = size_t{1} << 20;

void check(int result) {
  if (result != 1) fail(Fault::Environment, "OpenSSL cannot hash a file. Check its configuration (OPENSSL_CONF).");
}

}  // namespace

std::optional<std::string> of_file(Algorithm algorithm, const ByteSource& file, const std::function<bool()>& cancelled,
                                   std::string_view prefix) {
  const EVP_MD* kind = algorithm == Algorithm::Sha1 ? EVP_sha1() : EVP_sha256();
  const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context(EVP_MD_CTX_new(), &EVP_MD_CTX_free);
  check(context ? EVP_DigestInit_ex(context.get(), kind, nullptr) : 0);
  check(EVP_DigestUpdate(context.get(), prefix.data(), prefix.size()));
  std::vector<std::byte> block;
  for (uint64_t offset = 0; offset < file.size(); offset += block.size()) {
    if (cancelled()) return std::nullopt;
    block.resize(std::min<uint64_t>(kBlockBytes, file.size() - offset));
    file.read(offset, block);
    check(EVP_DigestUpdate(context.get(), block.data(), block.size()));
  }
  std::vector<unsigned char> result(EVP_MD_get_size(kind));
  check(EVP_DigestFinal_ex(context.get(), result.data(), nullptr));
  return fmt::format("{:02x}", fmt::join(result, ""));
}

}  // namespace sfumato::digest
