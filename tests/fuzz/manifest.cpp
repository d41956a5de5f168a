#include "package/manifest.h"

#include "base/error.h"
#include "fuzz/targets.h"

namespace sfumato::fuzz {
namespace {

/// Anyone can compute the checksum, so it must not shield what comes after it.
std::string signed_again(std::string text) {
  constexpr std::string_view kKey = R"("checksum": ")";
  const size_t key = text.rfind(kKey);
  const std::optional<std::string> checksum = package::manifest_checksum(text);
  if (key != std::string::npos && checksum) text.replace(key + kKey.size(), checksum->size(), *checksum);
  return text;
}

void parse(std::string_view input) {
  package::Manifest read = package::read_manifest(signed_again(std::string(input)), "package");
  read.weight_files.push_back(read.kernel_file);
  for (const package::StoredFile& file : read.weight_files) {
    for (const std::string& piece : file.pieces()) {
      ensure(piece.find_first_of("/\\") == std::string::npos, "a file is outside the package");
    }
  }
}

std::vector<std::string> seeds() {
  std::vector<std::string> texts = fixtures("package/stored/format-1", package::kManifestName);
  texts.push_back(signed_again(R"({"kernel_file": {"name": "k", "bytes": 9, "shard_bytes": 4}, "checksum": ")" +
                               std::string(32, '0') + "\"}"));
  return texts;
}

}  // namespace

const Target manifest{parse, seeds};

}  // namespace sfumato::fuzz
