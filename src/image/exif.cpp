#include "image/exif.h"

#include <libexif/exif-data.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <new>

#include "image/codec.h"
#include "unicode/database.h"
#include "unicode/encodings.h"

namespace sfumato::image {
namespace {

using namespace std::string_view_literals;

/// A comment starts with the name of its encoding, in eight bytes.
constexpr std::string_view kUtf16Code = "UNICODE\0"sv;

auto new_data() {
  std::unique_ptr<ExifData, decltype(&exif_data_unref)> data(exif_data_new(), &exif_data_unref);
  if (!data) throw std::bad_alloc();
  // Otherwise it adds the tags that a camera must write, and "repairs" comments.
  exif_data_unset_option(data.get(), EXIF_DATA_OPTION_FOLLOW_SPECIFICATION);
  return data;
}

/// Writers disagree on the byte order, and do not follow the block's. Generation text has more ASCII than characters
/// whose low byte is zero, so the zeros tell.
const char* utf16_order(std::string_view text) {
  if (const char* marked = unicode::marked_encoding(text)) return marked;
  int64_t leading_zeros = 0;
  for (size_t at = 0; at + 1 < text.size(); at += 2) leading_zeros += (text[at] == '\0') - (text[at + 1] == '\0');
  return leading_zeros >= 0 ? "UTF-16BE" : "UTF-16LE";
}

std::optional<std::string> comment_of(const ExifEntry& entry) {
  std::string_view bytes(reinterpret_cast<const char*>(entry.data), entry.size);
  const std::string_view code = bytes.substr(0, kUtf16Code.size());
  // Some writers leave the code out.
  if (code.ends_with('\0')) bytes.remove_prefix(code.size());
  std::string text =
      code == kUtf16Code ? unicode::convert(bytes, utf16_order(bytes)).value_or("") : unicode::repair_utf8(bytes);
  if (text.starts_with("\uFEFF")) text.erase(0, "\uFEFF"sv.size());
  // Cameras fill the field with blanks.
  text.erase(text.find_last_not_of(" \0"sv) + 1);
  return text.empty() ? std::nullopt : std::optional(text);
}

}  // namespace

Exif read_exif(std::string_view block) {
  if (block.starts_with(kExifHeader)) block.remove_prefix(kExifHeader.size());
  const std::string whole = std::string(kExifHeader).append(block);
  const auto data = new_data();
  exif_data_load_data(data.get(), bytes_of(whole), whole.size());

  Exif exif;
  const ExifEntry* orientation = exif_content_get_entry(data->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
  if (orientation != nullptr && orientation->format == EXIF_FORMAT_SHORT && orientation->size >= sizeof(ExifShort)) {
    const int value = exif_get_short(orientation->data, exif_data_get_byte_order(data.get()));
    if (value >= 1 && value <= 8) exif.orientation = value;
  }
  const ExifEntry* comment = exif_content_get_entry(data->ifd[EXIF_IFD_EXIF], EXIF_TAG_USER_COMMENT);
  if (comment != nullptr) exif.comment = comment_of(*comment);
  return exif;
}

std::string exif_with_comment(std::string_view comment) {
  constexpr size_t kLongestValue = 65'000;
  if (comment.empty()) return {};
  const std::string value =
      std::string(kUtf16Code) + unicode::convert(unicode::repair_utf8(comment), "UTF-8", "UTF-16BE").value();
  if (value.size() > kLongestValue) return {};

  const auto data = new_data();
  exif_data_set_byte_order(data.get(), EXIF_BYTE_ORDER_MOTOROLA);
  const std::unique_ptr<ExifEntry, decltype(&exif_entry_unref)> entry(exif_entry_new(), &exif_entry_unref);
  if (!entry) throw std::bad_alloc();
  entry->tag = EXIF_TAG_USER_COMMENT;
  entry->format = EXIF_FORMAT_UNDEFINED;
  entry->components = entry->size = value.size();
  entry->data = static_cast<unsigned char*>(std::malloc(value.size()));  // The entry frees it.
  if (entry->data == nullptr) throw std::bad_alloc();
  std::ranges::copy(value, entry->data);
  exif_content_add_entry(data->ifd[EXIF_IFD_EXIF], entry.get());

  unsigned char* saved = nullptr;
  unsigned int size = 0;
  exif_data_save_data(data.get(), &saved, &size);
  const std::unique_ptr<unsigned char, decltype(&std::free)> owner(saved, &std::free);
  return {saved, saved + size};
}

}  // namespace sfumato::image
