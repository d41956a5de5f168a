#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "base/byte_source.h"
#include "formats/byte_reader.h"

// As much of PKWARE's APPNOTE as finds a member that is stored as it is, in an archive of any size. Tensors are read
// in place, so nothing is unpacked and no checksum is computed.
namespace sfumato::formats {

struct ZipMember {
  uint64_t header_offset = 0;
  uint64_t size = 0;
  /// Neither compressed nor encrypted.
  bool is_stored = false;
};

using ZipDirectory = std::map<std::string, ZipMember, std::less<>>;

ZipDirectory read_zip_directory(const ByteSource& file);
/// Where the member's bytes are, which is within the file. Fails unless it is stored.
ByteRange locate(const ByteSource& file, const ZipDirectory::value_type& member);

}  // namespace sfumato::formats
