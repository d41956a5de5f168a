#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "checkpoint/files.h"

namespace sfumato::adapters {

/// diffusers and PEFT call every adapter the same, each in a folder of its own.
constexpr std::array<std::string_view, 2> kLibraryStems{"pytorch_lora_weights", "adapter_model"};

/// The adapter in a folder that diffusers or PEFT saved. Nothing for any other path, or if the folder is a whole model.
std::optional<std::string> file_in(const checkpoint::Files& files, const std::string& folder);

/// What a prompt calls the adapter at a path.
std::string name_of(std::string_view path);
/// Whether a name in a prompt could mean the adapter at a path, in any letter case.
bool answers_to(std::string_view path, std::string_view name);

/// The adapters in a folder and its subfolders. A name is only ever compared with what is listed there, so none can
/// lead elsewhere.
class Folder {
 public:
  /// Fails if it is not a folder.
  Folder(const checkpoint::Files& files, std::string path);

  /// The path of the adapter with this name, which may have folders before it and an ending after. Failing that, of
  /// the one that was trained under it. Fails, with suggestions, if there is none or more than one. `flag` gave the
  /// name.
  std::string find(std::string_view name, std::string_view flag = "--prompt") const;
  /// For each adapter, the shortest name that finds it.
  std::vector<std::string> names() const;

 private:
  bool was_trained_as(const std::string& file, std::string_view name) const;
  [[noreturn]] void refuse(std::string_view name, std::string_view flag) const;

  const checkpoint::Files& files_;
  std::string path_;
  /// From the folder on.
  std::vector<std::string> adapters_;
};

}  // namespace sfumato::adapters
