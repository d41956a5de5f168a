#include "library/arguments.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "api/types.h"
#include "unicode/database.h"

namespace sfumato::library {
namespace {

/// No release will come near it, so more is a `struct_size` that was never set.
constexpr size_t kMaxStructSize = 4096;

[[noreturn]] void fail_too_new(std::string_view name, std::string_view what) {
  fail(Fault::Input,
       "`{}` sets {} that Sfumato {} does not have. Use a later libsfumato, or start the struct with all zeros.", name,
       what, api::version());
}

}  // namespace

size_t copy_struct(const void* given, std::span<std::byte> ours, std::string_view name) {
  size_t size = 0;
  std::memcpy(&size, given, sizeof size);
  if (size <= sizeof size || size > kMaxStructSize || size % sizeof size != 0) {
    fail(Fault::Input, "`{}` has a struct_size of {}. Set it to the `sizeof` of the struct.", name, size);
  }
  const std::span theirs(static_cast<const std::byte*>(given), size);
  const size_t shared = std::min(size, ours.size());
  // To ignore a setting would be to draw another picture than the one that was asked for.
  if (std::ranges::any_of(theirs.subspan(shared), [](std::byte byte) { return byte != std::byte{0}; })) {
    fail_too_new(name, "a field");
  }
  std::ranges::copy(theirs.first(shared), ours.begin());
  return size;
}

void check_flags(uint64_t flags, uint64_t known, std::string_view name) {
  if ((flags & ~known) != 0) fail_too_new(name, "a flag");
}

std::string read_path(const char* path) { return path == nullptr ? "" : path; }

std::string read_text(const char* text, std::string_view name) {
  std::string result = read_path(text);
  if (!unicode::is_utf8(result)) fail(Fault::Input, "`{}` is not valid UTF-8. Convert it to that first.", name);
  return result;
}

std::string read_required_path(const char* path, std::string_view name) {
  if (required(path, name) == '\0') fail(Fault::Input, "`{}` is empty. Give a path.", name);
  return path;
}

std::optional<std::string> read_choice(const char* text, std::string_view name) {
  std::string result = read_text(text, name);
  return result.empty() ? std::nullopt : std::optional(std::move(result));
}

std::optional<double> read_number(sfumato_number number, std::string_view name) {
  if (!std::isfinite(number.value)) fail(Fault::Input, "`{}` is {}. Give a finite number.", name, number.value);
  return number.value != 0 || number.is_set != 0 ? std::optional(number.value) : std::nullopt;
}

}  // namespace sfumato::library
