#pragma once

#include <optional>
#include <string_view>

namespace sfumato::os {

enum class Stream { Output, Error };

/// The width in columns if the stream is a terminal that can redraw a line, else nothing.
std::optional<int> terminal_width(Stream stream);

/// The one control sequence that works on every system's terminal.
inline constexpr std::string_view kEraseToEndOfLine = "\x1b[K";

/// Writes UTF-8 at once. If that fails, `errno` says why.
bool write_text(Stream stream, std::string_view text);

/// From now on Ctrl-C sets the flag below instead of ending the process; a second one ends it with status 130.
/// Passing the limit on file size also becomes an error from the write. For programs: a library leaves signals alone.
void catch_interrupts();

/// Whether Ctrl-C has been pressed. Cheap, and safe on any thread.
bool interrupted();

/// For a server. From now on SIGTERM, or on Windows Ctrl-Break, only sets the flag below, and a log whose reader has
/// gone ends nothing.
void catch_termination();
bool asked_to_terminate();

}  // namespace sfumato::os
