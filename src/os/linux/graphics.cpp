#include "os/graphics.h"

#include <cstdlib>
#include <vector>

#include "os/environment.h"
#include "os/linux/system_files.h"

namespace sfumato::os {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> entries_of(const fs::path& folder) {
  std::vector<fs::path> entries;
  std::error_code ignored;
  for (fs::directory_iterator entry(folder, ignored); entry != fs::directory_iterator(); entry.increment(ignored)) {
    entries.push_back(entry->path());
  }
  return entries;
}

}  // namespace

Graphics find_graphics(const fs::path& root) {
  constexpr std::string_view kDisplayClass = "0x03";
  Graphics graphics;
  for (const fs::path& device : entries_of(root / "sys/bus/pci/devices")) {
    if (!system_text(device / "class").starts_with(kDisplayClass)) continue;
    const std::string vendor = system_text(device / "vendor");
    if (vendor.starts_with("0x1002")) graphics.makers.emplace("AMD");
    if (vendor.starts_with("0x8086")) graphics.makers.emplace("Intel");
    if (vendor.starts_with("0x10de")) graphics.makers.emplace("NVIDIA");
  }

  std::error_code ignored;
  // A sandbox may pass a GPU through and hide the bus.
  if (fs::exists(root / "dev/nvidiactl", ignored)) graphics.makers.emplace("NVIDIA");
  graphics.worth_searching = !graphics.makers.empty();
  for (const char* node : {"dev/dxg", "dev/mali0", "dev/kgsl-3d0"}) {
    graphics.worth_searching |= fs::exists(root / node, ignored);
  }
  for (const fs::path& node : entries_of(root / "dev/dri")) {
    graphics.worth_searching |= node.filename().string().starts_with("renderD");
  }
  return graphics;
}

void quieten_graphics_drivers() {
  if (environment_variable("XDG_RUNTIME_DIR") || environment_variable("MESA_VK_DEVICE_SELECT")) return;
  setenv("NODEVICE_SELECT", "1", /*overwrite=*/0);
}

}  // namespace sfumato::os
