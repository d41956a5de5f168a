#include <webp/decode.h>
#include <webp/encode.h>
#include <webp/mux.h>

#include <memory>

#include "base/error.h"
#include "image/codec.h"
#include "image/exif.h"

namespace sfumato::image {
namespace {

using Container = std::unique_ptr<WebPMux, decltype(&WebPMuxDelete)>;
using Buffer =
    std::unique_ptr<const uint8_t, decltype([](const uint8_t* data) { WebPFree(const_cast<uint8_t*>(data)); })>;

/// Null if the bytes are no whole WebP file. They must outlive it.
Container open_container(const uint8_t* bytes, size_t size) {
  const WebPData data{bytes, size};
  return {WebPMuxCreate(&data, /*copy_data=*/0), &WebPMuxDelete};
}

std::string chunk_of(const Container& container, const char* name) {
  WebPData chunk{};
  if (WebPMuxGetChunk(container.get(), name, &chunk) != WEBP_MUX_OK) return {};
  return {chunk.bytes, chunk.bytes + chunk.size};
}

void add_chunk(const Container& container, const char* name, std::string_view bytes) {
  if (bytes.empty()) return;
  const WebPData chunk{bytes_of(bytes), bytes.size()};
  ensure(WebPMuxSetChunk(container.get(), name, &chunk, /*copy_data=*/1) == WEBP_MUX_OK, "cannot add {} to a WebP",
         name);
}

}  // namespace

Contents decode_webp(const ByteSource& file, Pixels pixels) {
  const std::vector<uint8_t> bytes = read_whole(file);
  WebPBitstreamFeatures features{};
  if (WebPGetFeatures(bytes.data(), bytes.size(), &features) != VP8_STATUS_OK) {
    fail_damaged(file, "WebP", "its header is cut or wrong");
  }
  if (features.has_animation != 0 && pixels == Pixels::Read) {
    fail(Fault::Input, "{} is an animation. Save one frame of it as a picture.", file.name());
  }
  const Container container = open_container(bytes.data(), bytes.size());
  if (!container) fail_damaged(file, "WebP", "it ends early, or its chunks are wrong");

  Contents contents = make_contents(file, features.width, features.height, pixels);
  contents.exif = chunk_of(container, "EXIF");
  contents.colour_profile = chunk_of(container, "ICCP");
  if (pixels == Pixels::Read && WebPDecodeRGBAInto(bytes.data(), bytes.size(), contents.image.bytes.data(),
                                                   contents.image.bytes.size(), kRgba * features.width) == nullptr) {
    fail_damaged(file, "WebP", "its pixels do not decode");
  }
  return contents;
}

std::vector<std::byte> encode_webp(const raster::Image& image, const Saving& saving) {
  constexpr int kLossless = 100;
  const auto& [width, height, channels, bytes] = image;
  if (width > WEBP_MAX_DIMENSION || height > WEBP_MAX_DIMENSION) {
    fail(Fault::Input, "a WebP file holds at most {} pixels a side, and the picture is {}x{}. Save it as a PNG.",
         WEBP_MAX_DIMENSION, width, height);
  }
  uint8_t* bare = nullptr;
  const auto lossless = channels == kRgba ? WebPEncodeLosslessRGBA : WebPEncodeLosslessRGB;
  const auto lossy = channels == kRgba ? WebPEncodeRGBA : WebPEncodeRGB;
  const size_t size = saving.quality == kLossless
                          ? lossless(bytes.data(), width, height, channels * width, &bare)
                          : lossy(bytes.data(), width, height, channels * width, saving.quality, &bare);
  const Buffer bare_owner(bare);
  const Container container = open_container(bare, size);
  if (!container) fail(Fault::Environment, "cannot encode a {}x{} WebP file. Save it as a PNG.", width, height);

  if (const std::string exif = exif_with_comment(saving.parameters); !exif.empty()) {
    add_chunk(container, "EXIF", exif.substr(kExifHeader.size()));
  }
  add_chunk(container, "ICCP", saving.colour_profile);
  WebPData whole{};
  ensure(WebPMuxAssemble(container.get(), &whole) == WEBP_MUX_OK, "cannot assemble a WebP");
  const Buffer whole_owner(whole.bytes);
  return copy_of(whole.bytes, whole.size);
}

}  // namespace sfumato::image
