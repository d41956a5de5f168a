#include "os/folder.h"

#include <utility>

#include "os/file_errors.h"
#include "os/system.h"
#include "os/temporary_name.h"

namespace sfumato::os {

namespace fs = std::filesystem;

AtomicFolder::AtomicFolder(fs::path path) : path_(std::move(path)) {
  std::error_code error;
  destination_ = fs::weakly_canonical(fs::absolute(path_, error), error);
  if (error) fail_on_file("write", path_, error);
  if (!destination_.has_filename()) destination_ = destination_.parent_path();
  temporary_ = temporary_name_beside(destination_);
  fs::create_directory(temporary_, error);
  if (error) fail_on_file("write", path_, error);
}

AtomicFolder::~AtomicFolder() {
  std::error_code ignored;
  fs::remove_all(temporary_, ignored);
}

std::unique_ptr<AtomicFile> AtomicFolder::add_file(const fs::path& name) const {
  std::error_code error;
  fs::create_directories((temporary_ / name).parent_path(), error);
  if (error) fail_on_file("write", path_ / name, error);
  return std::make_unique<AtomicFile>(temporary_ / name, Flush::ToDisk, path_ / name);
}

void AtomicFolder::commit() {
  std::error_code error;
  fs::rename(temporary_, destination_, error);
  if (!error) return;
  if (std::error_code ignored; !fs::is_directory(destination_, ignored)) fail_on_file("write", path_, error);
  // Either way, the old folder ends up as the temporary one.
  if (exchange_names(temporary_, destination_)) return;

  const fs::path old = temporary_name_beside(destination_);
  fs::rename(destination_, old, error);
  if (error) fail_on_file("replace", path_, error);
  fs::rename(temporary_, destination_, error);
  if (error) {
    std::error_code ignored;
    fs::rename(old, destination_, ignored);
    fail_on_file("replace", path_, error);
  }
  temporary_ = old;
}

}  // namespace sfumato::os
