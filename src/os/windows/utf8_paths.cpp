// Before GCC 13, libstdc++ makes a path from a string through the C locale, which cannot be UTF-8 with Microsoft's
// older C runtime. Defining that conversion here keeps the linker from taking the library's own.

#include <codecvt>
#include <locale>

#if defined(_GLIBCXX_RELEASE) && _GLIBCXX_RELEASE < 13

namespace {

const std::codecvt_utf8_utf16<wchar_t>& utf8() {
  static const std::codecvt_utf8_utf16<wchar_t> converter;
  return converter;
}

using Wide = std::codecvt<wchar_t, char, std::mbstate_t>;

}  // namespace

Wide::result Wide::do_in(state_type& state, const char* from, const char* from_end, const char*& from_next, wchar_t* to,
                         wchar_t* to_end, wchar_t*& to_next) const {
  return utf8().in(state, from, from_end, from_next, to, to_end, to_next);
}

Wide::result Wide::do_out(state_type& state, const wchar_t* from, const wchar_t* from_end, const wchar_t*& from_next,
                          char* to, char* to_end, char*& to_next) const {
  return utf8().out(state, from, from_end, from_next, to, to_end, to_next);
}

int Wide::do_length(state_type& state, const char* from, const char* end, size_t most) const {
  return utf8().length(state, from, end, most);
}

int Wide::do_encoding() const noexcept { return utf8().encoding(); }

int Wide::do_max_length() const noexcept { return utf8().max_length(); }

#endif
