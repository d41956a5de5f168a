#include "server/server.h"

#include <chrono>

#include "os/terminal.h"
#include "server/router.h"

namespace sfumato::server {
namespace {

void check_range(std::string_view flag, int64_t value, int64_t least, int64_t most) {
  if (value >= least && value <= most) return;
  fail(Fault::Input, "{} {} is out of range. Give a value from {} to {}.", flag, value, least, most);
}

void check_config(const Config& config) {
  const Limits& limits = config.limits;
  check_range("--port", config.port, 0, 65535);
  check_range("--max-body", static_cast<int64_t>(limits.body_bytes), 1, int64_t{1} << 30);
  check_range("--max-pixels", limits.pixels, 1, pipeline::kMaxImageSide * pipeline::kMaxImageSide);
  check_range("--max-steps", limits.steps, 1, pipeline::kMaxSteps);
  check_range("--max-batch", limits.batch, 1, pipeline::kMaxCount);
  // Each job holds a connection, and some must be left for /health and for refusals.
  check_range("--max-queue", limits.queue, 0, Transport::kMostConnections / 2);
  check_range("--max-loaded-models", config.loaded_models, 1, 64);
}

/// One that works on this machine.
std::string url_of(const std::string& address, int port) {
  if (address.find(':') != std::string::npos)
    return fmt::format("http://[{}]:{}", address == "::" ? "::1" : address, port);
  return fmt::format("http://{}:{}", address == "0.0.0.0" ? "127.0.0.1" : address, port);
}

}  // namespace

void serve(const Config& config, const Operator& host, const api::Facilities& facilities) {
  check_config(config);
  const std::string address = os::resolve_address(config.host);
  const Guard guard(config.access, config.host, address);
  // Before the model, so that a port in use does not wait for a download.
  os::ListeningSocket socket(address, static_cast<int>(config.port));
  Service service(config, host.log, host.listener, facilities);
  Router router(guard, service);

  os::catch_termination();
  host.ready(url_of(address, socket.port()), service.preferences().model, service.studios.device());
  const Transport transport(socket, config.limits.body_bytes, router);
  service.queue.work();
  transport.finish_answers(std::chrono::seconds(os::interrupted() ? 1 : 30));
  if (os::interrupted()) fail(Fault::Interrupted, "Interrupted.");
}

}  // namespace sfumato::server
