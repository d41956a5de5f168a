#include "os/socket_calls.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <cerrno>

namespace sfumato::os {

void start_sockets() {}

std::error_code socket_error() { return {errno, std::generic_category()}; }

SocketHandle open_listener(int family) {
  const SocketHandle handle = socket(family, SOCK_STREAM, 0);
  if (handle == kNoSocket) return handle;
  fcntl(handle, F_SETFD, FD_CLOEXEC);
  fcntl(handle, F_SETFL, O_NONBLOCK);
  const int on = 1;
  setsockopt(handle, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  return handle;
}

void close_socket(SocketHandle handle) { close(handle); }

bool wait_for_input(SocketHandle connection, int milliseconds) {
  pollfd watched{.fd = connection, .events = POLLIN};
  return poll(&watched, 1, milliseconds) > 0;
}

bool has_hung_up(SocketHandle connection) {
#ifdef POLLRDHUP
  constexpr short kHalfClosed = POLLRDHUP;
#else
  constexpr short kHalfClosed = POLLHUP;
#endif
  pollfd watched{.fd = connection, .events = POLLIN | kHalfClosed};
  return poll(&watched, 1, 0) > 0 && (watched.revents & ~POLLIN) != 0;
}

}  // namespace sfumato::os
