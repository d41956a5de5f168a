#pragma once

#ifdef _WIN32
#include <ws2tcpip.h>
#else
#include <arpa/inet.h>
#include <netdb.h>
#include <sys/socket.h>
#endif

#include <system_error>

#include "os/socket.h"

// Berkeley's sockets, and the calls in which systems depart from them. Internal to this folder.
namespace sfumato::os {

void start_sockets();
std::error_code socket_error();

/// A TCP socket that never blocks, that no child inherits, and that can take a port as soon as another has left it.
SocketHandle open_listener(int family);
void close_socket(SocketHandle handle);

/// Whether `recv` would now return at once.
bool wait_for_input(SocketHandle connection, int milliseconds);

}  // namespace sfumato::os
