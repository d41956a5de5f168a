#include "os/socket_calls.h"

namespace sfumato::os {
namespace {

short events_within(SocketHandle connection, int milliseconds) {
  WSAPOLLFD watched{.fd = connection, .events = POLLRDNORM};
  return WSAPoll(&watched, 1, milliseconds) > 0 ? watched.revents : short{0};
}

}  // namespace

void start_sockets() {
  static WSADATA found;
  [[maybe_unused]] static const int started = WSAStartup(MAKEWORD(2, 2), &found);
}

std::error_code socket_error() {
  switch (const int error = WSAGetLastError()) {
    case WSAEADDRNOTAVAIL: return std::make_error_code(std::errc::address_not_available);
    case WSAEAFNOSUPPORT: return std::make_error_code(std::errc::address_family_not_supported);
    default: return {error, std::system_category()};
  }
}

SocketHandle open_listener(int family) {
  const SocketHandle handle =
      WSASocketW(family, SOCK_STREAM, 0, nullptr, 0, WSA_FLAG_OVERLAPPED | WSA_FLAG_NO_HANDLE_INHERIT);
  if (handle == kNoSocket) return handle;
  u_long on = 1;
  ioctlsocket(handle, FIONBIO, &on);
  // Here SO_REUSEADDR is not needed, and would let another program take over the port.
  setsockopt(handle, SOL_SOCKET, SO_EXCLUSIVEADDRUSE, reinterpret_cast<const char*>(&on), sizeof on);
  return handle;
}

void close_socket(SocketHandle handle) { closesocket(handle); }

bool wait_for_input(SocketHandle connection, int milliseconds) { return events_within(connection, milliseconds) != 0; }

bool has_hung_up(SocketHandle connection) { return (events_within(connection, 0) & (POLLHUP | POLLERR)) != 0; }

}  // namespace sfumato::os
