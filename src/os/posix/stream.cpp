#include "os/stream.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <cerrno>

#include "base/error.h"
#include "os/descriptor.h"
#include "os/file_errors.h"
#include "os/terminal.h"

namespace sfumato::os {

std::string read_stream(const std::filesystem::path& path, uint64_t most) {
  constexpr int kWaitMilliseconds = 100;
  // Standard input may be a socket, which cannot be opened again. Without O_NONBLOCK, opening a named pipe would wait
  // for its writer and be deaf to Ctrl-C.
  const Descriptor stream(path == "-" || path == "/dev/stdin" ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                                              : open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (!stream) fail_on_file("read", path, errno);

  std::string bytes(most, '\0');
  uint64_t filled = 0;
  while (filled < most) {
    if (interrupted()) fail(Fault::Interrupted, "Interrupted.");
    if (pollfd wanted{static_cast<int>(stream.number()), POLLIN}; poll(&wanted, 1, kWaitMilliseconds) <= 0) continue;
    const ssize_t count = read(stream.number(), bytes.data() + filled, most - filled);
    if (count == 0) break;
    if (count < 0 && errno != EAGAIN && errno != EINTR) fail_on_file("read", path, errno);
    if (count > 0) filled += count;
  }
  bytes.resize(filled);
  return bytes;
}

}  // namespace sfumato::os
