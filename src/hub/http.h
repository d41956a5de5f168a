#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "hub/listener.h"
#include "hub/settings.h"

namespace sfumato::hub {

struct Reply {
  /// 0 if no server answered.
  int status = 0;
  /// By name in lower case.
  std::map<std::string, std::string, std::less<>> headers;
  /// Why the exchange broke off, if it did. There may be a status too.
  std::string breakdown;
  /// Trying again cannot cure the breakdown, as with a certificate that is not trusted.
  bool hopeless = false;
  /// Whether the hub itself sent it, rather than a server that the hub pointed to.
  bool from_hub = true;

  bool succeeded() const { return status / 100 == 2 && breakdown.empty(); }
  /// Empty if absent.
  std::string_view header(std::string_view name) const;
};

/// Is given the body of a 2xx reply, piece by piece. It may fail, or return false to hang up.
using Receiver = std::function<bool(const Reply&, std::string_view bytes)>;

struct Get {
  std::string url;
  /// Asks for the bytes from here on. The server is free to send all of them.
  uint64_t offset = 0;
  Receiver receive;
};

/// GET requests over connections that are kept open.
class Http {
 public:
  /// Both must outlive it.
  Http(const Settings& settings, const Listener& listener);
  ~Http();

  /// One try, with redirects followed. The token goes to the hub's own scheme, host and port, and nowhere else.
  Reply get(const Get& request);

  /// The hub as messages name it: without the password that its URL may hold.
  const std::string& origin() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// Percent-encodes all but the slashes.
std::string escape_path(std::string_view path);

}  // namespace sfumato::hub
