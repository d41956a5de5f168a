#include "image/codec.h"

#include <algorithm>

#include "base/byte_count.h"
#include "base/error.h"

namespace sfumato::image {

Contents make_contents(const ByteSource& file, int64_t width, int64_t height, Pixels pixels) {
  if (std::max(width, height) > kMaxSide) {
    fail(Fault::Input, "{} is {}x{}, and the limit is {} pixels a side. Scale it down.", file.name(), width, height,
         kMaxSide);
  }
  if (pixels == Pixels::Read && width * height > kMaxPixels) {
    fail(Fault::Input, "{} is {}x{}, and the limit is {} million pixels. Scale it down.", file.name(), width, height,
         kMaxPixels / 1'000'000);
  }
  return {{width, height, kRgba, std::vector<uint8_t>(pixels == Pixels::Read ? kRgba * width * height : 0)}};
}

std::vector<uint8_t> read_whole(const ByteSource& file) {
  constexpr uint64_t kMaxBytes = kRgba * kMaxPixels;
  if (file.size() > kMaxBytes) {
    fail(Fault::Input, "{} is {}, and the limit for a picture is {}. Scale it down.", file.name(),
         format_bytes(file.size()), format_bytes(kMaxBytes));
  }
  std::vector<uint8_t> bytes(file.size());
  file.read(0, std::as_writable_bytes(std::span(bytes)));
  return bytes;
}

void fail_damaged(const ByteSource& file, std::string_view format, std::string_view cause) {
  fail(Fault::Input, "{} is a damaged {} file ({}). Download or save it again.", file.name(), format, cause);
}

}  // namespace sfumato::image
