#include "devices/webgpu/api.h"

#include <sstream>

#include "base/error.h"
#include "os/environment.h"
#include "os/library.h"

namespace sfumato::devices::webgpu {
namespace {

/// The structures of webgpu.h change from one major release to the next.
constexpr uint32_t kRelease = 27;

[[noreturn]] void refuse(std::string_view cause) {
  fail(Fault::Environment, "{}. Install wgpu-native {} and set SFUMATO_WGPU_NATIVE to its library's path.", cause,
       kRelease);
}

os::Library open_library() {
  const std::string name = os::environment_variable("SFUMATO_WGPU_NATIVE").value_or("libwgpu_native.so");
  std::string problem;
  std::optional<os::Library> library = os::Library::open_first({name}, problem);
  if (!library) refuse(problem.empty() ? name + " was not found" : "wgpu-native does not load: " + problem);
  return std::move(*library);
}

}  // namespace

Api load_api() {
  const os::Library library = open_library();
  const auto bind = [&](const char* symbol, auto*& function) {
    if (!library.bind(symbol, function)) refuse(fmt::format("{} lacks {}", library.name(), symbol));
  };
  decltype(&wgpuGetVersion) version = nullptr;
  bind("wgpuGetVersion", version);
  if (const uint32_t release = version() >> 24; release != kRelease) {
    refuse(fmt::format("{} is of release {}", library.name(), release));
  }
  Api api;
#define SFUMATO_BIND(name) bind("wgpu" #name, api.name);
  SFUMATO_WEBGPU_FUNCTIONS(SFUMATO_BIND)
#undef SFUMATO_BIND
  return api;
}

std::string text_of(WGPUStringView view) {
  if (view.data == nullptr) return {};
  std::istringstream words(view.length == WGPU_STRLEN ? std::string(view.data) : std::string(view.data, view.length));
  std::string text;
  for (std::string word; words >> word;) text.append(text.empty() ? "" : " ").append(word);
  return text;
}

}  // namespace sfumato::devices::webgpu
