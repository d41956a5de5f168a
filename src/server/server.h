#pragma once

#include <functional>
#include <string>

#include "api/facilities.h"
#include "server/config.h"

/// `sfumato serve`. Each connection has a thread, which reads and checks its request, waits in the queue, and encodes
/// the answer. The thread that called `serve` has the device, and does nothing but draw.
namespace sfumato::server {

struct Operator {
  /// For the start, which may download a model.
  api::Listener listener;
  /// Calls are taken from now on.
  std::function<void(const std::string& url, const std::string& model, const std::string& device)> ready;
  /// Is given one line at a time, which may hold a client's control characters.
  std::function<void(const std::string&)> log;
};

/// Returns after SIGTERM, once every job that it had accepted is answered. Ctrl-C cancels them, and is a failure.
void serve(const Config& config, const Operator& host, const api::Facilities& facilities);

}  // namespace sfumato::server
