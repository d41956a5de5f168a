#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string_view>

#include "image/file.h"

namespace sfumato::api {

/// Where a request's picture files go. A named file is replaced, and with several images `out.png` becomes `out-1.png`
/// onward. In a folder they take the first free names from `sfumato-0001.png` on, and replace nothing.
class Destination {
 public:
  /// `output` is a file, a folder, or empty for the current folder. Fails now if writing would fail later.
  Destination(std::filesystem::path output, int64_t count, std::string_view flag = "--output");

  /// As the name ends. In a folder, and with no ending, PNG.
  image::Format format() const { return format_; }
  /// Fails if an image would replace this file.
  void check_spares(const std::filesystem::path& input, std::string_view what = "the model file") const;
  /// Writes image `index`, whole or not at all, and returns where.
  std::filesystem::path write(int64_t index, std::span<const std::byte> file);

 private:
  std::filesystem::path named(int64_t index) const;
  std::filesystem::path next_free();

  std::filesystem::path output_;
  int64_t count_;
  bool in_folder_;
  std::string_view flag_;
  image::Format format_ = image::Format::Png;
  int64_t number_ = 1;
};

}  // namespace sfumato::api
