#pragma once

#include <filesystem>
#include <set>
#include <string>

namespace sfumato::os {

/// What the system shows of GPUs, whether or not any has a driver. Finding this out loads no library.
struct Graphics {
  /// Among "AMD", "Intel" and "NVIDIA". The display chips of servers and virtual machines are left out.
  std::set<std::string> makers;
  /// Whether a driver might find a GPU: one of those, or one whose maker is not told, as on WSL or a small board.
  bool worth_searching = false;
};

/// `root` stands for `/`, in tests.
Graphics find_graphics(const std::filesystem::path& root = "/");

/// With no desktop session, Mesa's layer for ordering Vulkan's GPUs prints errors that mean nothing. This turns it off
/// there, through the environment, so call it before any thread starts.
void quieten_graphics_drivers();

}  // namespace sfumato::os
