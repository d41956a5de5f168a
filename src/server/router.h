#pragma once

#include <optional>
#include <string>
#include <vector>

#include "server/guard.h"
#include "server/routes.h"
#include "server/transport.h"

namespace sfumato::server {

/// Takes each call past the guard to its route, and words any failure as that route's clients expect.
class Router final : public Responder {
 public:
  Router(const Guard& guard, Service& service);

  std::optional<Answer> screen(const Call& call) override;
  Answer answer(const Call& call) override;

 private:
  /// Refuses a call that has none, or that may not take it. Null for a browser that asks whether it may call.
  const Route* admit(const Call& call) const;
  /// For `catch (...)`.
  Answer answer_failure(const Call& call) const;
  Answer finish(const Call& call, Answer answer) const;

  const Guard& guard_;
  Service& service_;
  std::vector<Route> routes_;
};

}  // namespace sfumato::server
