#include "unicode/encodings.h"

#include <iconv.h>

#include <cstdint>

#include "base/error.h"

namespace sfumato::unicode {

std::optional<std::string> convert(std::string_view bytes, const char* from, const char* to) {
  constexpr size_t kLongestCharacter = 4;
  std::string input(bytes);
  std::string output(kLongestCharacter * input.size(), '\0');
  char* read_at = input.data();
  char* write_at = output.data();
  size_t unread = input.size();
  size_t room = output.size();

  const iconv_t converter = iconv_open(to, from);
  if (reinterpret_cast<intptr_t>(converter) == -1) {
    fail(Fault::Environment, "this system's iconv cannot convert {} to {}. Install its gconv modules.", from, to);
  }
  iconv(converter, &read_at, &unread, &write_at, &room);
  iconv_close(converter);
  if (unread > 0) return std::nullopt;
  output.resize(output.size() - room);
  return output;
}

const char* marked_encoding(std::string_view bytes) {
  using namespace std::string_view_literals;
  if (bytes.starts_with("\xEF\xBB\xBF")) return "UTF-8";
  if (bytes.starts_with("\xFF\xFE\0\0"sv)) return "UTF-32LE";
  if (bytes.starts_with("\0\0\xFE\xFF"sv)) return "UTF-32BE";
  if (bytes.starts_with("\xFF\xFE")) return "UTF-16LE";
  if (bytes.starts_with("\xFE\xFF")) return "UTF-16BE";
  return nullptr;
}

}  // namespace sfumato::unicode
