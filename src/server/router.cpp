#include "server/router.h"

#include <algorithm>
#include <utility>

#include "api/failure.h"
#include "base/byte_count.h"
#include "formats/json.h"

namespace sfumato::server {
namespace {

/// Nothing unless the path is the route's.
std::optional<std::string> parameter_in(const std::string& path, const Route& route) {
  const size_t brace = route.path.find('{');
  if (brace == std::string_view::npos) return path == route.path ? std::optional(std::string()) : std::nullopt;
  return path.starts_with(route.path.substr(0, brace)) ? std::optional(path.substr(brace)) : std::nullopt;
}

std::string_view code_of(Status status) {
  switch (status) {
    case Status::Unauthorized: return "invalid_api_key";
    case Status::Forbidden: return "forbidden";
    case Status::NotFound: return "not_found";
    case Status::MethodNotAllowed: return "method_not_allowed";
    case Status::TooLarge: return "body_too_large";
    case Status::TooManyRequests: return "queue_full";
    case Status::Interrupted: return "interrupted";
    case Status::InternalError: return "server_error";
    case Status::Unavailable: return "shutting_down";
    default: return "invalid_request";
  }
}

/// For `catch (...)`.
Refusal current_refusal(Dialect dialect) {
  try {
    throw;
  } catch (const Refusal& refusal) {
    return refusal;
  } catch (...) {
    const Error error = api::current_failure();
    switch (error.fault()) {
      case Fault::Input: return {dialect == Dialect::OpenAi ? Status::BadRequest : Status::Unprocessable, error.what()};
      case Fault::Interrupted: return {Status::Interrupted, "it was stopped before any picture was finished."};
      case Fault::Environment: return {Status::InternalError, error.what()};
      case Fault::Internal: break;
    }
    return {Status::InternalError, fmt::format("{}. This is a bug in Sfumato. Please report it.", error.what())};
  }
}

std::string error_body(Dialect dialect, Status status, const std::string& message) {
  const std::string text = formats::json_string(message);
  if (dialect == Dialect::Automatic1111) return fmt::format(R"({{"error":"{}","detail":{}}})", code_of(status), text);
  return fmt::format(R"({{"error":{{"message":{},"type":"{}","param":null,"code":"{}"}}}})", text,
                     status >= Status::InternalError ? "server_error" : "invalid_request_error", code_of(status));
}

}  // namespace

Router::Router(const Guard& guard, Service& service) : guard_(guard), service_(service) {
  for (const auto& some : {automatic1111_routes(), openai_routes(), own_routes()}) {
    routes_.insert(routes_.end(), some.begin(), some.end());
  }
}

const Route* Router::admit(const Call& call) const {
  guard_.check_site(call);
  const Route* found = nullptr;
  std::string methods;
  for (const Route& route : routes_) {
    if (!parameter_in(call.path, route)) continue;
    methods += fmt::format("{}{}", methods.empty() ? "" : ", ", route.method);
    if (route.method == (call.method == "HEAD" ? "GET" : call.method)) found = &route;
  }
  if (methods.empty()) refuse(Status::NotFound, "there is no route {}. /openapi.json lists them.", shown(call.path));
  if (found == nullptr && call.method != "OPTIONS") {
    throw Refusal(Status::MethodNotAllowed, fmt::format("this route takes only {}.", methods), {{"Allow", methods}});
  }
  if (found != nullptr && found->kind != Route::Kind::Public) guard_.check_key(call);
  if (call.body_bytes > service_.limits.body_bytes) {
    refuse(Status::TooLarge,
           "the body is over this server's limit of {}. Send less, or start it with a higher --max-body.",
           format_bytes(service_.limits.body_bytes));
  }
  if (found != nullptr && found->kind == Route::Kind::Drawing) service_.queue.check_room();
  return found;
}

std::optional<Answer> Router::screen(const Call& call) {
  try {
    admit(call);
    return std::nullopt;
  } catch (...) {
    return finish(call, answer_failure(call));
  }
}

Answer Router::answer(const Call& call) {
  try {
    const Route* route = admit(call);
    return finish(call, route != nullptr ? route->answer(service_, call, *parameter_in(call.path, *route))
                                         : Answer{Status::NoContent});
  } catch (...) {
    return finish(call, answer_failure(call));
  }
}

Answer Router::answer_failure(const Call& call) const {
  const Dialect dialect = dialect_of(call.path);
  const Refusal refusal = current_refusal(dialect);
  const std::string message = service_.reworded(refusal.what(), dialect);
  service_.log(
      fmt::format("{} for {}: {}", static_cast<int>(refusal.status()), shown(call.method + " " + call.path), message));
  Answer answer{refusal.status(), error_body(dialect, refusal.status(), message), refusal.headers()};
  answer.headers["Content-Type"] = "application/json";
  return answer;
}

Answer Router::finish(const Call& call, Answer answer) const {
  const auto route =
      std::ranges::find_if(routes_, [&](const Route& each) { return parameter_in(call.path, each).has_value(); });
  service_.metrics.count_answer(route == routes_.end() ? "other" : route->path, answer.status);
  answer.headers.merge(guard_.cross_origin_headers(call));
  answer.headers.insert({{"Cache-Control", "no-store"}, {"X-Content-Type-Options", "nosniff"}});
  return answer;
}

}  // namespace sfumato::server
