#include "server/gallery.h"

#include <fmt/ranges.h>
#include <openssl/rand.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/error.h"

namespace sfumato::server {
namespace {

constexpr uint64_t kMostBytes = uint64_t{64} << 20;
/// As long as OpenAI's URLs last.
constexpr std::chrono::hours kLifetime{1};

std::string secret_name(std::string_view ending) {
  std::array<unsigned char, 16> bits{};
  if (RAND_bytes(bits.data(), bits.size()) != 1) {
    fail(Fault::Environment, "OpenSSL has no random numbers. Check its configuration (OPENSSL_CONF).");
  }
  return fmt::format("{:02x}.{}", fmt::join(bits, ""), ending);
}

}  // namespace

std::vector<std::string> Gallery::add(std::vector<std::string> files, std::string_view ending) {
  uint64_t bytes = 0;
  for (const std::string& file : files) bytes += file.size();
  const std::scoped_lock lock(mutex_);
  make_room(bytes);
  std::vector<std::string> names;
  for (std::string& file : files) {
    names.push_back(secret_name(ending));
    bytes_ += file.size();
    files_.push_back({names.back(), std::move(file), Clock::now() + kLifetime});
  }
  return names;
}

std::optional<std::string> Gallery::find(std::string_view name) {
  const std::scoped_lock lock(mutex_);
  const auto found = std::ranges::find(files_, name, &File::name);
  return found == files_.end() || found->expires < Clock::now() ? std::nullopt : std::optional(found->contents);
}

void Gallery::make_room(uint64_t bytes) {
  while (!files_.empty() && (bytes_ + bytes > kMostBytes || files_.front().expires < Clock::now())) {
    bytes_ -= files_.front().contents.size();
    files_.pop_front();
  }
}

}  // namespace sfumato::server
