#include "api/facilities.h"

#include "api/locate.h"
#include "toolchain/translator.h"

// Keep this function alone in its file: a program that does not call it must not link what it names.

namespace sfumato::api {

Facilities all_facilities() {
  return {.open_compiler = toolchain::open_toolchain,
          .compilable = toolchain::compilable,
          .locate = [](Options options, const Listener& listener) { return locate(std::move(options), listener); },
          .locate_networks = locate_networks};
}

}  // namespace sfumato::api
