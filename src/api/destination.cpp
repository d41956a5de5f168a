#include "api/destination.h"

#include <algorithm>
#include <string>
#include <utility>

#include "base/ascii.h"
#include "base/error.h"
#include "os/file.h"

namespace sfumato::api {
namespace {

namespace fs = std::filesystem;

bool names_folder(const fs::path& path) {
  std::error_code ignored;
  return !path.has_filename() || fs::is_directory(path, ignored);
}

void check_extension(const fs::path& path) {
  const std::string extension = ascii_lower(path.extension().string());
  if (extension.empty() || extension == ".png") return;
  fail(Fault::Input, "--output {} does not end in .png, and Sfumato writes only PNG. Use a name such as {}.",
       path.string(), fs::path(path).replace_extension(".png").string());
}

}  // namespace

Destination::Destination(fs::path output, int64_t count)
    : output_(std::move(output)), count_(count), in_folder_(names_folder(output_)) {
  if (in_folder_) {
    os::check_writable(next_free());
    return;
  }
  check_extension(output_);
  for (int64_t index = 0; index < count_; ++index) os::check_writable(named(index));
}

void Destination::check_spares(const fs::path& input) const {
  for (int64_t index = 0; index < count_ && !in_folder_; ++index) {
    std::error_code ignored;
    if (!fs::equivalent(named(index), input, ignored)) continue;
    fail(Fault::Input, "--output {} would replace the model file {}. Use another name.", named(index).string(),
         input.string());
  }
}

fs::path Destination::write(int64_t index, std::span<const std::byte> png) {
  if (!in_folder_) {
    os::write_atomically(named(index), png);
    return named(index);
  }
  // Another process may take a name between our looking and our writing.
  for (;; ++number_) {
    fs::path path = next_free();
    if (os::write_if_absent(path, png)) return path;
  }
}

fs::path Destination::named(int64_t index) const {
  if (count_ == 1) return output_;
  return output_.parent_path() /
         fmt::format("{}-{}{}", output_.stem().string(), index + 1, output_.extension().string());
}

fs::path Destination::next_free() {
  for (;; ++number_) {
    fs::path path = output_ / fmt::format("sfumato-{:04}.png", number_);
    std::error_code ignored;
    if (!fs::exists(fs::symlink_status(path, ignored))) return path;
  }
}

}  // namespace sfumato::api
