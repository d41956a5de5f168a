#pragma once

#include <span>
#include <string_view>

/// The browser page that drives `sfumato serve`, as the build compiled it from web/.
namespace sfumato::page {

struct File {
  /// In a URL, such as "/" or "/page.js".
  std::string_view path;
  std::string_view media_type;
  std::string_view contents;
};

/// None, if the program was built without esbuild. They hold no secret, so they need no API key.
std::span<const File> files();

/// For the header of that name: all that the page needs. Its pictures are blobs, and its icon is data.
inline constexpr std::string_view kContentSecurityPolicy =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src blob: data:; connect-src 'self' blob:; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

}  // namespace sfumato::page
