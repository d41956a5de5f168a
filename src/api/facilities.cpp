#include "api/facilities.h"

#include "api/kernel_stores.h"
#include "api/locate.h"
#include "os/environment.h"
#include "toolchain/translator.h"

// Keep this function alone in its file: a program that does not call it must not link what it names.

namespace sfumato::api {

Facilities all_facilities() {
  const auto prefix = os::installation_prefix();
  const KernelStores stores = prefix ? KernelStores(*prefix / "share/sfumato/kernels") : KernelStores();
  const auto is_stored = [=](const target::Target& target) {
    return !toolchain::has_translator(target) && stores.has(target);
  };
  const auto open_compiler = [=](const target::Target& target, Workers& workers, toolchain::Options options) {
    return is_stored(target) ? stores.open(target) : toolchain::open_toolchain(target, workers, std::move(options));
  };
  const auto compilable = [=](const target::Target& target) {
    if (toolchain::has_translator(target)) return toolchain::compilable(target);
    return stores.best_within(target).value_or(target);
  };
  return {.open_compiler = open_compiler,
          .compilable = compilable,
          .locate = [](Options options, const Listener& listener) { return locate(std::move(options), listener); },
          .locate_networks = locate_networks,
          .is_stored = is_stored};
}

}  // namespace sfumato::api
