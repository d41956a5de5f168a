#include "os/stream.h"

#include <cerrno>

#include "base/error.h"
#include "os/file_errors.h"
#include "os/terminal.h"
#include "os/windows/win32.h"

namespace sfumato::os {
namespace {

constexpr size_t kPiece = 16 << 10;

/// Each gives nothing at the end. A console's end is Ctrl-Z at the start of a line.
std::string read_console(HANDLE console) {
  std::wstring line(kPiece, L'\0');
  DWORD count = 0;
  ReadConsoleW(console, line.data(), line.size(), &count, nullptr);
  line.resize(count);
  return line.starts_with(L'\x1a') ? "" : narrow(line);
}

std::string read_piece(HANDLE stream, const std::filesystem::path& path) {
  std::string piece(kPiece, '\0');
  DWORD count = 0;
  if (!checked(ReadFile(stream, piece.data(), piece.size(), &count, nullptr)) && errno != EPIPE) {
    fail_on_file("read", path, errno);
  }
  piece.resize(count);
  return piece;
}

}  // namespace

std::string read_stream(const std::filesystem::path& path, uint64_t most) {
  Descriptor file;
  if (path != "-") {
    file = Descriptor::for_reading(path);
    const std::optional<Descriptor::Status> status = file.status();
    if (!status || status->kind == Descriptor::Kind::Folder) fail_on_file("read", path, status ? EISDIR : errno);
  }
  const HANDLE stream = file ? handle_of(file) : GetStdHandle(STD_INPUT_HANDLE);
  DWORD mode = 0;
  const bool is_console = GetConsoleMode(stream, &mode);

  std::string bytes;
  while (bytes.size() < most) {
    const std::string piece = is_console ? read_console(stream) : read_piece(stream, path);
    // Ctrl-C ends a console's read just before its handler runs, on another thread.
    if (is_console && piece.empty()) Sleep(100);
    if (interrupted()) fail(Fault::Interrupted, "Interrupted.");
    if (piece.empty()) break;
    bytes += piece;
  }
  return bytes.substr(0, most);
}

}  // namespace sfumato::os
