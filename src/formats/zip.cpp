#include "formats/zip.h"

#include <algorithm>
#include <span>
#include <utility>

#include "formats/archive.h"
#include "formats/damage.h"

namespace sfumato::formats {
namespace {

constexpr std::string_view kLocalHeader = "PK\x03\x04";
constexpr std::string_view kDirectoryEntry = "PK\x01\x02";
constexpr std::string_view kEnd = "PK\x05\x06";
constexpr std::string_view kEnd64 = "PK\x06\x06";
constexpr std::string_view kEnd64Locator = "PK\x06\x07";

constexpr uint64_t kLocalHeaderBytes = 30;
constexpr uint64_t kEndBytes = 22;
constexpr uint64_t kEnd64Bytes = 56;
constexpr uint64_t kLocatorBytes = 20;
constexpr uint64_t kMaxCommentBytes = 0xFFFF;
constexpr uint64_t kMaxDirectoryBytes = 64 << 20;
/// In a field of 32 bits, this says that the value is in the zip64 field.
constexpr uint64_t kSeeZip64 = 0xFFFFFFFF;
constexpr uint64_t kZip64Field = 1;

void expect(ByteReader& reader, std::string_view signature) {
  const uint64_t position = reader.position();
  if (reader.text(signature.size()) != signature) damaged(reader.file(), "there is no zip record at byte {}", position);
}

/// Only a comment may follow the end record.
uint64_t find_end(const ByteSource& file) {
  std::string tail(std::min(file.size(), kEndBytes + kMaxCommentBytes), '\0');
  const uint64_t start = file.size() - tail.size();
  file.read(start, std::as_writable_bytes(std::span(tail)));
  const size_t found = tail.size() < kEndBytes ? std::string::npos : tail.rfind(kEnd, tail.size() - kEndBytes);
  if (found != std::string::npos) return start + found;
  fail(Fault::Input,
       "{} is truncated: its {} bytes do not end with a zip directory. Resume the download, or download it again.",
       file.name(), file.size());
}

ByteRange find_directory(const ByteSource& file) {
  const uint64_t end = find_end(file);
  ByteRange directory;
  if (end >= kLocatorBytes) {
    if (ByteReader locator(file, {end - kLocatorBytes, kLocatorBytes}); locator.text(4) == kEnd64Locator) {
      locator.skip(4);  // The disk.
      ByteReader record(file, {locator.integer(8), kEnd64Bytes});
      expect(record, kEnd64);
      record.skip(36);  // Its size, versions, disks and counts.
      directory.size = record.integer(8);
      directory.offset = record.integer(8);
      return directory;
    }
  }
  ByteReader record(file, {end, kEndBytes});
  record.skip(12);  // Its signature, disks and counts.
  directory.size = record.integer(4);
  directory.offset = record.integer(4);
  return directory;
}

std::pair<std::string, ZipMember> read_entry(ByteReader& reader) {
  expect(reader, kDirectoryEntry);
  reader.skip(4);  // Versions.
  const bool is_encrypted = (reader.integer(2) & 1) != 0;
  ZipMember member{.is_stored = reader.integer(2) == 0 && !is_encrypted};
  reader.skip(8);  // The time and the checksum.
  uint64_t packed_size = reader.integer(4);
  member.size = reader.integer(4);
  const uint64_t name_bytes = reader.integer(2);
  const uint64_t extra_bytes = reader.integer(2);
  const uint64_t comment_bytes = reader.integer(2);
  reader.skip(8);  // The disk and attributes.
  member.header_offset = reader.integer(4);
  std::string name = reader.text(name_bytes);

  ByteReader extras(reader.file(), {reader.position(), extra_bytes});
  reader.skip(extra_bytes + comment_bytes);
  for (uint64_t* value : {&member.size, &packed_size, &member.header_offset}) {
    if (*value != kSeeZip64) continue;
    if (extras.left() == extra_bytes) {
      while (extras.integer(2) != kZip64Field) extras.skip(extras.integer(2));
      extras.skip(2);
    }
    *value = extras.integer(8);
  }
  return {std::move(name), member};
}

}  // namespace

ZipDirectory read_zip_directory(const ByteSource& file) {
  ByteReader reader(file, find_directory(file));
  if (reader.left() > kMaxDirectoryBytes) past_limit(file, kMaxDirectoryBytes, "bytes in its zip directory");
  ZipDirectory members;
  while (reader.left() > 0) {
    if (members.size() == kMaxArchiveEntries) past_limit(file, kMaxArchiveEntries, "zip members");
    const auto [place, is_new] = members.insert(read_entry(reader));
    if (!is_new) damaged(file, "it has two members named {}", json_string(place->first));
  }
  return members;
}

ByteRange locate(const ByteSource& file, const ZipDirectory::value_type& member) {
  const auto& [name, entry] = member;
  if (!entry.is_stored) {
    fail(Fault::Input,
         "{} has been zipped again since PyTorch saved it: {} is compressed or encrypted. Use the original, or zip it "
         "with no compression (zip -0).",
         file.name(), json_string(name));
  }
  ByteReader header(file, {entry.header_offset, kLocalHeaderBytes});
  expect(header, kLocalHeader);
  header.skip(22);  // What the directory says too.
  const uint64_t name_bytes = header.integer(2);
  const uint64_t extra_bytes = header.integer(2);
  const uint64_t offset = header.position() + name_bytes + extra_bytes;
  if (offset > file.size() || entry.size > file.size() - offset) {
    damaged(file, "its member {} goes past its end", json_string(name));
  }
  return {offset, entry.size};
}

}  // namespace sfumato::formats
