#include "hub/checksum.h"

#include <fmt/format.h>

#include "digest/digest.h"

namespace sfumato::hub {

bool has_hash(const ByteSource& file, std::string_view hash, const Listener& listener) {
  const auto cancelled = [&] {
    listener.check_cancelled();
    return false;
  };
  if (hash.size() == 64) return hash == digest::of_file(digest::Algorithm::Sha256, file, cancelled);
  return hash == digest::of_file(digest::Algorithm::Sha1, file, cancelled, fmt::format("blob {}{}", file.size(), '\0'));
}

}  // namespace sfumato::hub
