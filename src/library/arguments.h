#pragma once

#include <sfumato/sfumato.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "library/boundary.h"

// The way into each C function. What will not do fails with Fault::Input, under the name that it has in the header.
namespace sfumato::library {

/// Copies a caller's struct, of any release, over one of this release that is all zeros. Returns the caller's size.
size_t copy_struct(const void* given, std::span<std::byte> ours, std::string_view name);

template <typename Struct>
Struct read_struct(const Struct* given, std::string_view name) {
  Struct ours{};
  copy_struct(&required(given, name), std::as_writable_bytes(std::span(&ours, 1)), name);
  return ours;
}

/// They lie as far apart as the caller's release has them, which the first one says.
template <typename Struct>
std::vector<Struct> read_structs(const Struct* given, size_t count, std::string_view name) {
  std::vector<Struct> all;
  for (size_t offset = 0; all.size() < count;) {
    const std::byte* first = reinterpret_cast<const std::byte*>(&required(given, name));
    const std::string element = fmt::format("{}[{}]", name, all.size());
    offset += copy_struct(first + offset, std::as_writable_bytes(std::span(&all.emplace_back(), 1)), element);
  }
  return all;
}

/// Fails on a flag that is not among those.
void check_flags(uint64_t flags, uint64_t known, std::string_view name);

/// Null is empty.
std::string read_path(const char* path);
/// Likewise, but it must be UTF-8.
std::string read_text(const char* text, std::string_view name);
/// One that is neither null nor empty.
std::string read_required_path(const char* path, std::string_view name);

/// These give nothing where the default is asked for.
std::optional<std::string> read_choice(const char* text, std::string_view name);
std::optional<double> read_number(sfumato_number number, std::string_view name);
inline std::optional<int64_t> read_integer(int64_t value) { return value == 0 ? std::nullopt : std::optional(value); }

}  // namespace sfumato::library
