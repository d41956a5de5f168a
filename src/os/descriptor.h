#pragma once

#include <filesystem>
#include <string_view>
#include <utility>

// Internal to this folder.
namespace sfumato::os {

/// Owns a file descriptor. A negative one, as from a failed `open`, is false.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  int number() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }

 private:
  int number_;
};

/// A hidden name in the same folder, for what is not finished.
std::filesystem::path temporary_name_beside(const std::filesystem::path& path);

/// Fails with "cannot `verb` `path`", what the `errno` value `error` means, and what to do about it.
[[noreturn]] void fail_on_file(std::string_view verb, const std::filesystem::path& path, int error);

}  // namespace sfumato::os
