#include "api/destination.h"

#include <algorithm>
#include <string>
#include <utility>

#include "base/error.h"
#include "os/file.h"

namespace sfumato::api {
namespace {

namespace fs = std::filesystem;

bool names_folder(const fs::path& path) {
  std::error_code ignored;
  return !path.has_filename() || fs::is_directory(path, ignored);
}

/// Whether or not it exists yet.
bool is_same_file(const fs::path& one, const fs::path& other) {
  std::error_code ignored;
  const auto resolved = [&](const fs::path& path) {
    return fs::weakly_canonical(fs::absolute(path, ignored), ignored);
  };
  return !other.empty() && (fs::equivalent(one, other, ignored) || resolved(one) == resolved(other));
}

image::Format format_for(std::string_view flag, const fs::path& path) {
  if (!path.has_extension()) return image::Format::Png;
  if (const auto format = image::format_named(path.extension().string())) return *format;
  fail(Fault::Input,
       "{} {} does not end in .png, .jpg or .webp, the formats that Sfumato writes. Use a name such as {}.", flag,
       path.string(), fs::path(path).replace_extension(".png").string());
}

}  // namespace

Destination::Destination(fs::path output, int64_t count, std::string_view flag)
    : output_(std::move(output)), count_(count), in_folder_(names_folder(output_)), flag_(flag) {
  if (in_folder_) {
    os::check_writable(next_free());
    return;
  }
  format_ = format_for(flag_, output_);
  for (int64_t index = 0; index < count_; ++index) os::check_writable(named(index));
}

void Destination::check_spares(const fs::path& input, std::string_view what) const {
  for (int64_t index = 0; index < count_ && !in_folder_; ++index) {
    if (!is_same_file(named(index), input)) continue;
    fail(Fault::Input, "{} {} would replace {} {}. Use another name.", flag_, named(index).string(), what,
         input.string());
  }
}

fs::path Destination::write(int64_t index, std::span<const std::byte> file) {
  if (!in_folder_) {
    os::write_atomically(named(index), file);
    return named(index);
  }
  // Another process may take a name between our looking and our writing.
  for (;; ++number_) {
    fs::path path = next_free();
    if (os::write_if_absent(path, file)) return path;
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
