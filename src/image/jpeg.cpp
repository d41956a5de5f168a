// jpeglib.h needs this first.
#include <cstdio>
// And jerror.h needs jpeglib.h.
#include <jpeglib.h>
// The rest come in any order.
#include <jerror.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <memory>
#include <utility>

#include "base/error.h"
#include "image/codec.h"
#include "image/exif.h"

// libjpeg's error handler must not return. Ours throw, which unwinds through libjpeg as its usual longjmp would.
namespace sfumato::image {
namespace {

constexpr int kExifMarker = JPEG_APP0 + 1;
constexpr int kProfileMarker = JPEG_APP0 + 2;
constexpr unsigned kLongestMarker = 0xffff;
/// Each scan of a progressive file passes over every pixel, and takes only a few bytes to ask for. Real files have ten.
constexpr int kMaxScans = 100;

std::string message_of(j_common_ptr codec) {
  std::array<char, JMSG_LENGTH_MAX> text{};
  codec->err->format_message(codec, text.data());
  return text.data();
}

/// Print files hold what each ink leaves of the light, as Photoshop began it.
void inks_to_rgba(std::span<uint8_t> pixels) {
  for (size_t at = 0; at < pixels.size(); at += kRgba) {
    const int unblackened = std::exchange(pixels[at + kRgb], 255);
    for (uint8_t& value : pixels.subspan(at, kRgb)) value = (value * unblackened + 127) / 255;
  }
}

class Reader {
 public:
  explicit Reader(const ByteSource& file) : file_(file), bytes_(read_whole(file)) {
    codec_.err = jpeg_std_error(&errors_);
    errors_.error_exit = on_error;
    errors_.emit_message = on_message;
    codec_.client_data = this;
    jpeg_create_decompress(&codec_);
    codec_.progress = &progress_;
  }
  ~Reader() { jpeg_destroy_decompress(&codec_); }
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;

  Contents read(Pixels pixels) {
    jpeg_mem_src(&codec_, bytes_.data(), bytes_.size());
    jpeg_save_markers(&codec_, kExifMarker, kLongestMarker);
    jpeg_save_markers(&codec_, kProfileMarker, kLongestMarker);
    jpeg_read_header(&codec_, TRUE);
    Contents contents = make_contents(file_, codec_.image_width, codec_.image_height, pixels);
    contents.exif = find_exif();
    contents.colour_profile = find_profile();
    if (pixels != Pixels::Read) return contents;

    const bool is_print = codec_.out_color_space == JCS_CMYK;
    if (!is_print) codec_.out_color_space = JCS_EXT_RGBA;
    jpeg_start_decompress(&codec_);
    while (codec_.output_scanline < codec_.output_height) {
      JSAMPROW row = contents.image.at(0, codec_.output_scanline);
      jpeg_read_scanlines(&codec_, &row, 1);
    }
    if (is_print) inks_to_rgba(contents.image.bytes);
    return contents;
  }

 private:
  static Reader& reader_of(j_common_ptr codec) { return *static_cast<Reader*>(codec->client_data); }

  [[noreturn]] static void on_error(j_common_ptr codec) {
    const ByteSource& file = reader_of(codec).file_;
    switch (codec->err->msg_code) {
      case JERR_BAD_PRECISION:
      case JERR_SOF_UNSUPPORTED:
        fail(Fault::Input, "{} is a kind of JPEG that Sfumato does not read ({}). Save it as a PNG.", file.name(),
             message_of(codec));
      case JWRN_JPEG_EOF: fail_damaged(file, "JPEG", "it ends early");
      default: fail_damaged(file, "JPEG", message_of(codec));
    }
  }

  /// After these warnings libjpeg would fill in with grey. The others are quirks of real cameras, and lose nothing.
  static void on_message(j_common_ptr codec, int /*level*/) {
    constexpr std::array kLosses{JWRN_JPEG_EOF, JWRN_HIT_MARKER, JWRN_HUFF_BAD_CODE, JWRN_MUST_RESYNC};
    if (std::ranges::count(kLosses, codec->err->msg_code) > 0) on_error(codec);
  }

  static void on_progress(j_common_ptr codec) {
    const Reader& reader = reader_of(codec);
    if (reader.codec_.input_scan_number <= kMaxScans) return;
    fail_damaged(reader.file_, "JPEG", fmt::format("it has over {} scans", kMaxScans));
  }

  std::string find_exif() const {
    for (jpeg_saved_marker_ptr marker = codec_.marker_list; marker != nullptr; marker = marker->next) {
      std::string block(marker->data, marker->data + marker->data_length);
      if (marker->marker == kExifMarker && block.starts_with(kExifHeader)) return block;
    }
    return {};
  }

  std::string find_profile() {
    JOCTET* profile = nullptr;
    unsigned size = 0;
    jpeg_read_icc_profile(&codec_, &profile, &size);
    const std::unique_ptr<JOCTET, decltype(&std::free)> owner(profile, &std::free);
    return {profile, profile + size};
  }

  const ByteSource& file_;
  const std::vector<uint8_t> bytes_;
  jpeg_error_mgr errors_{};
  jpeg_progress_mgr progress_{.progress_monitor = on_progress};
  jpeg_decompress_struct codec_{};
};

class Writer {
 public:
  Writer() {
    codec_.err = jpeg_std_error(&errors_);
    errors_.error_exit = [](j_common_ptr codec) {
      fail(Fault::Internal, "cannot encode a JPEG: {}", message_of(codec));
    };
    jpeg_create_compress(&codec_);
  }
  ~Writer() { jpeg_destroy_compress(&codec_); }
  Writer(const Writer&) = delete;
  Writer& operator=(const Writer&) = delete;

  std::vector<std::byte> write(const raster::Image& image, const Saving& saving) {
    constexpr int kFineQuality = 90;
    unsigned char* bytes = nullptr;
    unsigned long size = 0;
    jpeg_mem_dest(&codec_, &bytes, &size);
    codec_.image_width = image.width;
    codec_.image_height = image.height;
    codec_.input_components = kRgb;
    codec_.in_color_space = JCS_RGB;
    jpeg_set_defaults(&codec_);
    jpeg_set_quality(&codec_, saving.quality, TRUE);
    codec_.optimize_coding = TRUE;
    // Whoever asks for fine detail wants it in the colours too.
    if (saving.quality >= kFineQuality) codec_.comp_info[0].h_samp_factor = codec_.comp_info[0].v_samp_factor = 1;

    jpeg_start_compress(&codec_, TRUE);
    if (const std::string exif = exif_with_comment(saving.parameters); !exif.empty()) {
      jpeg_write_marker(&codec_, kExifMarker, bytes_of(exif), exif.size());
    }
    if (!saving.colour_profile.empty()) {
      jpeg_write_icc_profile(&codec_, bytes_of(saving.colour_profile), saving.colour_profile.size());
    }
    while (codec_.next_scanline < codec_.image_height) {
      auto* row = const_cast<JSAMPROW>(image.at(0, codec_.next_scanline));
      jpeg_write_scanlines(&codec_, &row, 1);
    }
    jpeg_finish_compress(&codec_);
    const std::unique_ptr<unsigned char, decltype(&std::free)> owner(bytes, &std::free);
    return copy_of(bytes, size);
  }

 private:
  jpeg_error_mgr errors_{};
  jpeg_compress_struct codec_{};
};

}  // namespace

Contents decode_jpeg(const ByteSource& file, Pixels pixels) { return Reader(file).read(pixels); }

std::vector<std::byte> encode_jpeg(const raster::Image& image, const Saving& saving) {
  return Writer().write(raster::to_rgb(image), saving);
}

}  // namespace sfumato::image
