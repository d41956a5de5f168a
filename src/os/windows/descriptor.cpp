#include "os/descriptor.h"

#include <fmt/core.h>

#include "os/windows/win32.h"

namespace sfumato::os {
namespace {

OVERLAPPED at(uint64_t offset) {
  OVERLAPPED place{};
  place.Offset = static_cast<DWORD>(offset);
  place.OffsetHigh = static_cast<DWORD>(offset >> 32);
  return place;
}

}  // namespace

Descriptor::~Descriptor() {
  if (*this) CloseHandle(handle_of(*this));
}

Descriptor Descriptor::for_reading(const std::filesystem::path& path) {
  return open_shared(path, GENERIC_READ, OPEN_EXISTING);
}

Descriptor Descriptor::for_writing(const std::filesystem::path& path) {
  return open_shared(path, GENERIC_READ | GENERIC_WRITE, OPEN_ALWAYS);
}

std::optional<Descriptor::Status> Descriptor::status() const {
  if (!*this) return std::nullopt;
  const HANDLE file = handle_of(*this);
  if (GetFileType(file) != FILE_TYPE_DISK) return Status{Kind::Stream};
  BY_HANDLE_FILE_INFORMATION found{};
  FILE_BASIC_INFO times{};
  if (!checked(GetFileInformationByHandle(file, &found) &&
               GetFileInformationByHandleEx(file, FileBasicInfo, &times, sizeof times))) {
    return std::nullopt;
  }
  const uint64_t size = uint64_t{found.nFileSizeHigh} << 32 | found.nFileSizeLow;
  // FAT keeps no time of change.
  return Status{(found.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY) != 0 ? Kind::Folder : Kind::File, size,
                fmt::format("{} {}.{} {} {} {}", found.dwVolumeSerialNumber, found.nFileIndexHigh, found.nFileIndexLow,
                            size, times.LastWriteTime.QuadPart, times.ChangeTime.QuadPart)};
}

int64_t Descriptor::read_at(uint64_t offset, std::span<std::byte> bytes) const {
  OVERLAPPED place = at(offset);
  DWORD count = 0;
  const bool was_read = ReadFile(handle_of(*this), bytes.data(), at_once(bytes.size()), &count, &place);
  return checked(was_read || GetLastError() == ERROR_HANDLE_EOF) ? int64_t{count} : -1;
}

int64_t Descriptor::write_at(uint64_t offset, std::span<const std::byte> bytes) const {
  OVERLAPPED place = at(offset);
  DWORD count = 0;
  return checked(WriteFile(handle_of(*this), bytes.data(), at_once(bytes.size()), &count, &place)) ? int64_t{count}
                                                                                                   : -1;
}

bool Descriptor::clear() const {
  FILE_END_OF_FILE_INFO start{};
  return checked(SetFileInformationByHandle(handle_of(*this), FileEndOfFileInfo, &start, sizeof start));
}

bool Descriptor::sync() const {
  return GetFileType(handle_of(*this)) != FILE_TYPE_DISK || checked(FlushFileBuffers(handle_of(*this)));
}

bool Descriptor::try_lock() const {
  // The first byte, as Python's filelock takes in the hub's cache.
  OVERLAPPED place = at(0);
  return LockFileEx(handle_of(*this), LOCKFILE_EXCLUSIVE_LOCK | LOCKFILE_FAIL_IMMEDIATELY, 0, 1, 0, &place) ||
         GetLastError() != ERROR_LOCK_VIOLATION;
}

}  // namespace sfumato::os
