#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "os/socket.h"

// What goes to and from a client, whichever library carries it.
namespace sfumato::server {

enum class Status : uint16_t {
  Ok = 200,
  NoContent = 204,
  BadRequest = 400,
  Unauthorized = 401,
  Forbidden = 403,
  NotFound = 404,
  MethodNotAllowed = 405,
  TooLarge = 413,
  Unprocessable = 422,
  TooManyRequests = 429,
  /// nginx's number for a request that its client gave up. Clients do not retry it.
  Interrupted = 499,
  InternalError = 500,
  Unavailable = 503,
};

using Texts = std::map<std::string, std::string, std::less<>>;

struct FormPart {
  std::string name;
  std::string contents;
};

/// A request. The word is taken by what a request asks to have drawn.
struct Call {
  std::string method;
  std::string path;
  Texts query;
  /// By their names in lower case.
  Texts headers;
  /// As declared, or as far as it has come. Of one that is past the limit, nothing is kept.
  uint64_t body_bytes = 0;
  std::string body;
  /// In the body's place, if that was a well-formed multipart form.
  std::optional<std::vector<FormPart>> form;
  os::SocketHandle connection = os::kNoSocket;

  /// Empty if it has none.
  std::string header(std::string_view name) const {
    const auto found = headers.find(name);
    return found == headers.end() ? "" : found->second;
  }
};

struct Answer {
  Status status = Status::Ok;
  std::string body;
  Texts headers;
};

/// A failure that knows its own status. Any other gets one from its fault.
class Refusal : public Error {
 public:
  Refusal(Status status, const std::string& message, Texts headers = {})
      : Error(Fault::Input, message), status_(status), headers_(std::move(headers)) {}

  Status status() const { return status_; }
  const Texts& headers() const { return headers_; }

 private:
  Status status_;
  Texts headers_;
};

template <typename... Args>
[[noreturn]] void refuse(Status status, fmt::format_string<Args...> format, Args&&... args) {
  throw Refusal(status, fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace sfumato::server
