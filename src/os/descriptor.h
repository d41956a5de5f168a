#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <utility>

// Internal to this folder.
namespace sfumato::os {

/// Owns an open file: a descriptor, or a handle on Windows. One that failed to open is false. On every system, a call
/// that fails leaves the cause in `errno`.
class Descriptor {
 public:
  enum class Kind : uint8_t { File, Folder, Stream };
  struct Status {
    Kind kind;
    uint64_t size;
    /// Changes whenever the contents do.
    std::string version;
  };

  explicit Descriptor(intptr_t number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  /// It does not wait for a pipe's writer.
  static Descriptor for_reading(const std::filesystem::path& path);
  /// Opens it as it is, or makes it.
  static Descriptor for_writing(const std::filesystem::path& path);

  intptr_t number() const { return number_; }
  explicit operator bool() const { return number_ != -1; }

  std::optional<Status> status() const;
  /// How many bytes were moved, which may be fewer than all, or -1. Any number of threads may read at once.
  int64_t read_at(uint64_t offset, std::span<std::byte> bytes) const;
  int64_t write_at(uint64_t offset, std::span<const std::byte> bytes) const;
  bool clear() const;
  /// Waits until what was written would survive a power cut.
  bool sync() const;
  /// False only if another holds the lock.
  bool try_lock() const;

 private:
  intptr_t number_;
};

}  // namespace sfumato::os
