#pragma once

#include <windows.h>

#include <bit>
#include <filesystem>
#include <string>
#include <string_view>

#include "os/descriptor.h"

// Internal to this folder.
namespace sfumato::os {

/// Between our UTF-8 and the system's UTF-16. What is malformed becomes U+FFFD.
std::wstring widen(std::string_view text);
std::string narrow(std::wstring_view text);

/// Passes on whether a call succeeded. If it did not, `errno` gets the nearest thing to `GetLastError`.
bool checked(BOOL succeeded);

/// Others may read, write, rename and delete it meanwhile, as on other systems.
Descriptor open_shared(const std::filesystem::path& path, DWORD access, DWORD disposition);

inline HANDLE handle_of(intptr_t number) { return std::bit_cast<HANDLE>(number); }
inline HANDLE handle_of(const Descriptor& file) { return handle_of(file.number()); }

/// As much of so many bytes as one call can take.
inline DWORD at_once(size_t bytes) { return static_cast<DWORD>(bytes < (1 << 30) ? bytes : 1 << 30); }

bool write_all(HANDLE file, std::span<const std::byte> bytes);

}  // namespace sfumato::os
