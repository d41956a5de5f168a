#include "os/terminal.h"

#include <atomic>

#include "base/error.h"
#include "os/windows/win32.h"

namespace sfumato::os {
namespace {

std::atomic<bool> interrupt_flag{false};
std::atomic<bool> termination_flag{false};

BOOL WINAPI on_interrupt(DWORD event) {
  if (event != CTRL_C_EVENT && event != CTRL_BREAK_EVENT) return FALSE;
  if (interrupt_flag.exchange(true)) TerminateProcess(GetCurrentProcess(), static_cast<UINT>(Fault::Interrupted));
  return TRUE;
}

BOOL WINAPI on_termination(DWORD event) {
  if (event == CTRL_BREAK_EVENT) termination_flag = true;
  return event == CTRL_BREAK_EVENT;
}

HANDLE handle_for(Stream stream) {
  return GetStdHandle(stream == Stream::Output ? STD_OUTPUT_HANDLE : STD_ERROR_HANDLE);
}

std::optional<CONSOLE_SCREEN_BUFFER_INFO> screen_of(HANDLE handle) {
  CONSOLE_SCREEN_BUFFER_INFO screen{};
  return GetConsoleScreenBufferInfo(handle, &screen) ? std::optional(screen) : std::nullopt;
}

bool write_console(HANDLE console, std::string_view text) {
  const std::wstring wide = widen(text);
  DWORD count = 0;
  return wide.empty() || checked(WriteConsoleW(console, wide.data(), wide.size(), &count, nullptr));
}

void erase_to_end_of_line(HANDLE console) {
  const auto screen = screen_of(console);
  if (!screen) return;
  DWORD count = 0;
  FillConsoleOutputCharacterW(console, L' ', screen->dwSize.X - screen->dwCursorPosition.X, screen->dwCursorPosition,
                              &count);
}

}  // namespace

std::optional<int> terminal_width(Stream stream) {
  const auto screen = screen_of(handle_for(stream));
  return screen ? std::optional(screen->srWindow.Right - screen->srWindow.Left + 1) : std::nullopt;
}

// A console's code page and modes outlast the program, so this changes neither.
bool write_text(Stream stream, std::string_view text) {
  const HANDLE handle = handle_for(stream);
  if (!screen_of(handle)) return write_all(handle, std::as_bytes(std::span(text)));
  for (size_t at = 0; (at = text.find(kEraseToEndOfLine)) != std::string_view::npos;) {
    if (!write_console(handle, text.substr(0, at))) return false;
    erase_to_end_of_line(handle);
    text.remove_prefix(at + kEraseToEndOfLine.size());
  }
  return write_console(handle, text);
}

void catch_interrupts() { SetConsoleCtrlHandler(on_interrupt, TRUE); }

bool interrupted() { return interrupt_flag.load(std::memory_order_relaxed); }

// The handler that was added last is asked first.
void catch_termination() { SetConsoleCtrlHandler(on_termination, TRUE); }

bool asked_to_terminate() { return termination_flag.load(std::memory_order_relaxed); }

}  // namespace sfumato::os
