#include "formats/byte_reader.h"

#include <algorithm>
#include <span>

#include "formats/damage.h"

namespace sfumato::formats {

ByteReader::ByteReader(const ByteSource& file, ByteRange range)
    : file_(file), position_(range.offset), end_(range.offset + range.size) {
  if (range.offset > file.size() || range.size > file.size() - range.offset) {
    damaged(file, "it refers to {} bytes at {}, past its end", range.size, range.offset);
  }
}

uint8_t ByteReader::byte() {
  constexpr uint64_t kBufferBytes = 64 << 10;
  if (position_ - buffer_start_ >= buffer_.size()) {
    require(1);
    buffer_start_ = position_;
    buffer_.resize(std::min(left(), kBufferBytes));
    file_.read(position_, std::as_writable_bytes(std::span(buffer_)));
  }
  return buffer_[position_++ - buffer_start_];
}

uint64_t ByteReader::integer(size_t bytes) {
  uint64_t value = 0;
  for (size_t place = 0; place < bytes; ++place) value |= uint64_t{byte()} << (8 * place);
  return value;
}

std::string ByteReader::text(size_t bytes) {
  require(bytes);
  std::string result(bytes, '\0');
  for (char& letter : result) letter = static_cast<char>(byte());
  return result;
}

void ByteReader::skip(uint64_t bytes) {
  require(bytes);
  position_ += bytes;
}

void ByteReader::require(uint64_t bytes) const {
  if (bytes <= left()) return;
  if (end_ == file_.size() && position_ + bytes > position_) truncated(file_, "at least ", position_ + bytes);
  damaged(file_, "what starts at byte {} does not fit its place", position_);
}

}  // namespace sfumato::formats
