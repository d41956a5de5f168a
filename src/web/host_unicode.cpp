#include "web/host_unicode.h"

#include "web/host.h"

namespace sfumato::web {
namespace {

template <typename Result>
Result convert(auto conversion, auto text) {
  Result result(conversion(text.data(), text.size(), nullptr, 0), 0);
  conversion(text.data(), text.size(), result.data(), result.size());
  return result;
}

class HostUnicode final : public text::Unicode {
 public:
  std::u32string normalize(std::string_view utf8) const override {
    return convert<std::u32string>(sfumato_host_normalize, utf8);
  }
  std::string to_utf8(std::u32string_view text) const override {
    return convert<std::string>(sfumato_host_to_utf8, text);
  }
  Kind kind(char32_t character) const override { return static_cast<Kind>(sfumato_host_character_kind(character)); }
};

}  // namespace

const text::Unicode& host_unicode() {
  static const HostUnicode unicode;
  return unicode;
}

}  // namespace sfumato::web
