#include "os/graphics.h"

#include "os/windows/win32.h"

namespace sfumato::os {

Graphics find_graphics(const std::filesystem::path& /*root*/) {
  // A GPU with no display attached is not listed, and only real drivers install Vulkan's loader.
  Graphics graphics{.worth_searching = true};
  DISPLAY_DEVICEW adapter{.cb = sizeof adapter};
  for (DWORD index = 0; EnumDisplayDevicesW(nullptr, index, &adapter, 0); ++index) {
    const std::wstring_view id = adapter.DeviceID;
    if (id.starts_with(LR"(PCI\VEN_1002)")) graphics.makers.emplace("AMD");
    if (id.starts_with(LR"(PCI\VEN_8086)")) graphics.makers.emplace("Intel");
    if (id.starts_with(LR"(PCI\VEN_10DE)")) graphics.makers.emplace("NVIDIA");
  }
  return graphics;
}

void quieten_graphics_drivers() {}

}  // namespace sfumato::os
