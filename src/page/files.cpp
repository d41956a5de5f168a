#include "page/files.h"

#include <array>

#include "page/contents.h"

namespace sfumato::page {

std::span<const File> files() {
#ifdef SFUMATO_HAS_PAGE
  static const std::array<File, 3> all{{{"/", "text/html; charset=utf-8", kHtml},
                                        {"/page.js", "text/javascript; charset=utf-8", kScript},
                                        {"/page.css", "text/css; charset=utf-8", kStyle}}};
  return all;
#else
  return {};
#endif
}

}  // namespace sfumato::page
