#pragma once

#include <chrono>
#include <cstdint>
#include <string>

// The little that a server needs of sockets besides its HTTP library. An address is IPv4 or IPv6, in digits.
namespace sfumato::os {

#ifdef _WIN32
using SocketHandle = uintptr_t;
#else
using SocketHandle = int;
#endif
inline constexpr auto kNoSocket = static_cast<SocketHandle>(-1);

/// The address that a name stands for, preferring IPv4. Fails with Fault::Input if there is none.
std::string resolve_address(const std::string& host);

enum class AddressKind : uint8_t { NotAnAddress, Loopback, Other };
AddressKind kind_of_address(const std::string& text);

/// A TCP socket that listens. Connections wait until something accepts them.
class ListeningSocket {
 public:
  /// Port 0 takes any that is free.
  ListeningSocket(const std::string& address, int port);
  ~ListeningSocket();
  ListeningSocket(const ListeningSocket&) = delete;

  int port() const { return port_; }
  /// For a new owner, who must close it.
  SocketHandle release();

 private:
  SocketHandle handle_ = kNoSocket;
  int port_ = 0;
};

/// Whether the other end has closed the connection, or its half of it. It reads nothing, and does not wait.
bool has_hung_up(SocketHandle connection);

/// Throws away what arrives until the other end hangs up, or the time is over. Closing a socket that has unread bytes
/// resets the connection, and the other end may then never see what it was sent.
void discard_input(SocketHandle connection, std::chrono::milliseconds at_most);

}  // namespace sfumato::os
