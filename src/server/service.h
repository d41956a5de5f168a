#pragma once

#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "server/catalogue.h"
#include "server/gallery.h"
#include "server/metrics.h"
#include "server/queue.h"
#include "server/studios.h"
#include "server/wording.h"

namespace sfumato::server {

/// What AUTOMATIC1111 calls options. All clients share them, and a request may override them for itself.
struct Preferences {
  std::string model;
  /// Empty for the model's own.
  std::string vae;
  int64_t clip_skip = 1;
  pipeline::Rng rng = pipeline::Rng::Cuda;
  bool shows_previews = true;
  int64_t preview_interval = 1;
};

/// What a client wants drawn, in whichever dialect it asked.
struct Order {
  std::string id;
  std::string model;
  std::string vae;
  api::Request request;
  std::string colour_profile;
  /// What the client should be told of its fields.
  std::vector<api::Message> messages;

  /// Adds to those.
  api::Listener listener() {
    return {.message = [this](const api::Message& message) { messages.push_back(message); }};
  }
};

struct Drawn {
  Entry model;
  /// At least one.
  std::vector<api::Picture> pictures;
  api::Settings settings;
  std::optional<std::string> model_hash;
  /// In the client's terms.
  std::vector<std::string> notes;
  std::vector<std::string> warnings;
};

/// All that the routes share. Any thread may use it.
class Service {
 public:
  /// Takes a line at a time.
  using Log = std::function<void(const std::string&)>;

  /// Opens the default model, so that a fault in it or in the device is found before any client calls. This thread
  /// becomes the device's.
  Service(const Config& config, Log log, const api::Listener& listener, const api::Facilities& facilities);

  /// Checks the order against the limits and its model, waits for its turn, and draws it. If the client hangs up, it is
  /// cancelled.
  Drawn draw(Order order, const Call& call);

  Preferences preferences() const;
  /// If `change` fails, they stay as they were.
  void change_preferences(const std::function<void(Preferences&)>& change);

  /// A message of the library's, as a client should hear it.
  std::string reworded(const std::string& message, Dialect dialect) const;
  /// Whatever the line holds, it stays one line.
  void log(std::string_view line) const;

  const Limits limits;
  const Catalogue catalogue;
  Studios studios;
  Queue queue;
  Gallery gallery;
  Metrics metrics;

 private:
  void check(const api::Request& request, const Model& model) const;
  void wait_for(Order& order, const Model& model, const Call& call, Drawn& drawn);

  const Log log_;
  mutable std::mutex log_mutex_;
  mutable std::mutex preferences_mutex_;
  Preferences preferences_;
};

}  // namespace sfumato::server
