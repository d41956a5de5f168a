#include "os/socket.h"

#include <array>
#include <memory>
#include <system_error>
#include <utility>

#include "base/error.h"
#include "os/socket_calls.h"

namespace sfumato::os {
namespace {

using Addresses = std::unique_ptr<addrinfo, decltype(&freeaddrinfo)>;

Addresses look_up(const std::string& host, int port) {
  start_sockets();
  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(host.c_str(), std::to_string(port).c_str(), &hints, &found); error != 0) {
    fail(Fault::Input, "--host {} is not an address: {}. Give one such as 127.0.0.1, with no port.", host,
         gai_strerror(error));
  }
  return {found, freeaddrinfo};
}

[[noreturn]] void fail_to_listen(const std::string& address, int port, std::error_code error) {
  const bool is_address = error == std::errc::address_not_available || error == std::errc::address_family_not_supported;
  fail(is_address || error == std::errc::permission_denied ? Fault::Input : Fault::Environment,
       "cannot listen on {}, port {}: {}. {}", address, port, error.message(),
       is_address ? "Give --host one of this machine's addresses." : "Choose another --port.");
}

}  // namespace

std::string resolve_address(const std::string& host) {
  const Addresses all = look_up(host, 0);
  const addrinfo* chosen = all.get();
  while (chosen != nullptr && chosen->ai_family != AF_INET) chosen = chosen->ai_next;
  if (chosen == nullptr) chosen = all.get();
  std::array<char, NI_MAXHOST> text{};
  getnameinfo(chosen->ai_addr, chosen->ai_addrlen, text.data(), text.size(), nullptr, 0, NI_NUMERICHOST);
  return text.data();
}

AddressKind kind_of_address(const std::string& text) {
  if (in_addr v4{}; inet_pton(AF_INET, text.c_str(), &v4) == 1) {
    return ntohl(v4.s_addr) >> 24 == 127 ? AddressKind::Loopback : AddressKind::Other;
  }
  if (in6_addr v6{}; inet_pton(AF_INET6, text.c_str(), &v6) == 1) {
    return IN6_IS_ADDR_LOOPBACK(&v6) ? AddressKind::Loopback : AddressKind::Other;
  }
  return AddressKind::NotAnAddress;
}

ListeningSocket::ListeningSocket(const std::string& address, int port) {
  const Addresses place = look_up(address, port);
  handle_ = open_listener(place->ai_family);
  if (handle_ == kNoSocket) fail_to_listen(address, port, socket_error());

  // An IPv4 address has its port in the same place.
  sockaddr_in6 bound{};
  socklen_t length = sizeof bound;
  if (bind(handle_, place->ai_addr, place->ai_addrlen) != 0 || listen(handle_, SOMAXCONN) != 0 ||
      getsockname(handle_, reinterpret_cast<sockaddr*>(&bound), &length) != 0) {
    const std::error_code error = socket_error();
    close_socket(handle_);
    fail_to_listen(address, port, error);
  }
  port_ = ntohs(bound.sin6_port);
}

ListeningSocket::~ListeningSocket() {
  if (handle_ != kNoSocket) close_socket(handle_);
}

SocketHandle ListeningSocket::release() { return std::exchange(handle_, kNoSocket); }

void discard_input(SocketHandle connection, std::chrono::milliseconds at_most) {
  using Clock = std::chrono::steady_clock;
  constexpr int kPollMilliseconds = 50;
  std::array<char, 1 << 16> unwanted{};
  for (const Clock::time_point end = Clock::now() + at_most; Clock::now() < end;) {
    if (!wait_for_input(connection, kPollMilliseconds)) continue;
    if (recv(connection, unwanted.data(), unwanted.size(), 0) <= 0) return;
  }
}

}  // namespace sfumato::os
