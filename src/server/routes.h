#pragma once

#include <cstdint>
#include <functional>
#include <string_view>
#include <vector>

#include "server/http.h"
#include "server/service.h"

namespace sfumato::server {

/// openapi.json describes each of them.
struct Route {
  enum class Kind : uint8_t {
    Ordinary,
    /// It needs no API key.
    Public,
    /// It joins the queue, so it is turned away before its body is read if there is no room.
    Drawing,
  };

  std::string_view method;
  /// It may end in a "{parameter}", which matches all that follows.
  std::string_view path;
  /// Is given that parameter.
  std::function<Answer(Service&, const Call&, const std::string&)> answer;
  Kind kind = Kind::Ordinary;
};

/// For a route that has no parameter.
inline auto plain(Answer (*answer)(Service&, const Call&)) {
  return [answer](Service& service, const Call& call, const std::string&) { return answer(service, call); };
}

/// /sdapi/v1
std::vector<Route> automatic1111_routes();
/// /v1
std::vector<Route> openai_routes();
/// The page, what it needs beyond AUTOMATIC1111's routes, and those for operators.
std::vector<Route> own_routes();

}  // namespace sfumato::server
