#include "api/verdicts.h"

#include <algorithm>
#include <span>

#include "base/error.h"
#include "base/hash.h"
#include "os/environment.h"
#include "os/file.h"

namespace sfumato::api {

void check_once(const std::string& subject, const std::function<void()>& check) {
  holds_once(subject, [&] {
    check();
    return true;
  });
}

bool holds_once(const std::string& subject, const std::function<bool()>& check) {
  const std::optional<std::filesystem::path> cache = os::cache_directory();
  if (!cache) return check();
  const std::filesystem::path entry = *cache / "passed" / hash_of(subject).hex();
  const auto bytes = std::as_bytes(std::span(subject));
  if (const auto known = os::try_read_file(entry); known && std::ranges::equal(*known, bytes)) return true;

  if (!check()) return false;
  std::error_code ignored;
  std::filesystem::create_directories(entry.parent_path(), ignored);
  try {
    os::write_atomically(entry, bytes, os::Flush::Lazily);
  } catch (const Error&) {
    return true;  // A full or read-only disk only costs the check again.
  }
  return true;
}

}  // namespace sfumato::api
