#include "api/fingerprint.h"

#include <algorithm>
#include <span>

#include "adapters/folder.h"
#include "api/host_files.h"
#include "base/hash.h"

namespace sfumato::api {
namespace {

// Images store fingerprints, so these never change.
constexpr uint64_t kPieces = 256;
constexpr uint64_t kPieceBytes = 4096;
constexpr size_t kDigits = 10;

}  // namespace

std::string fingerprint_of(const std::string& path) {
  const HostFiles files;
  const std::string weights = adapters::file_in(files, path).value_or(path);
  if (files.kind(weights) != HostFiles::Kind::File) return {};
  const auto file = files.open(weights);
  const uint64_t stride = std::max(file->size() / kPieces, kPieceBytes);
  std::string sample = std::to_string(file->size());
  for (uint64_t offset = 0; offset < file->size(); offset += stride) {
    std::string piece(std::min(kPieceBytes, file->size() - offset), '\0');
    file->read(offset, std::as_writable_bytes(std::span(piece)));
    sample += piece;
  }
  return hash_of(sample).hex().substr(0, kDigits);
}

}  // namespace sfumato::api
