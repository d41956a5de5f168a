#include "api/model_hash.h"

#include <algorithm>
#include <chrono>
#include <span>

#include "base/error.h"
#include "base/hash.h"
#include "image/parameters.h"
#include "os/environment.h"
#include "os/file.h"

namespace sfumato::api {
namespace {

namespace fs = std::filesystem;

/// A file this small is hashed in a fraction of a second, and is waited for.
constexpr uintmax_t kQuickBytes = uintmax_t{128} << 20;

/// Where the hash of this version of the file is kept.
std::optional<fs::path> entry_for(const fs::path& model) {
  const std::optional<fs::path> cache = os::cache_directory();
  if (!cache) return std::nullopt;
  const auto modified = static_cast<int64_t>(fs::last_write_time(model).time_since_epoch().count());
  const std::string identity = fmt::format("{}\n{}\n{}", fs::canonical(model).string(), fs::file_size(model), modified);
  return *cache / "model-hashes" / hash_of(identity).hex();
}

/// An entry is the hash and then a checksum of it.
std::string entry_text(const std::string& hash) { return hash + " " + hash_of(hash).hex(); }

std::optional<std::string> recall(const fs::path& entry) {
  const auto bytes = os::try_read_file(entry);
  if (!bytes) return std::nullopt;
  const std::string text(reinterpret_cast<const char*>(bytes->data()), bytes->size());
  const std::string hash = text.substr(0, text.find(' '));
  return text == entry_text(hash) ? std::optional(hash) : std::nullopt;
}

std::optional<std::string> find_hash(const fs::path& model, const std::atomic<bool>& abandoned) {
  std::optional<std::string> hash;
  try {
    const std::optional<fs::path> entry = entry_for(model);
    if (entry) hash = recall(*entry);
    if (hash) return hash;

    hash = image::model_hash(*os::open_file(model), [&] { return abandoned.load(); });
    if (hash && entry) {
      const std::string text = entry_text(*hash);
      fs::create_directories(entry->parent_path());
      os::write_atomically(*entry, std::as_bytes(std::span(text)), os::Flush::Lazily);
    }
    return hash;
  } catch (const std::runtime_error&) {
    // Neither an unwritable cache nor a missing label is worth losing a picture for.
    return hash;
  }
}

}  // namespace

ModelHash::ModelHash(const fs::path& model) {
  std::error_code not_a_file;
  const uintmax_t bytes = fs::file_size(model, not_a_file);
  if (not_a_file) return;
  quick_ = bytes <= kQuickBytes;
  result_ = std::async(std::launch::async, find_hash, model, std::cref(abandoned_));
}

std::optional<std::string> ModelHash::get() const {
  if (!result_.valid()) return std::nullopt;
  if (!quick_ && result_.wait_for(std::chrono::seconds(0)) != std::future_status::ready) return std::nullopt;
  return result_.get();
}

}  // namespace sfumato::api
