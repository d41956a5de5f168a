#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <optional>

#include "server/http.h"

struct MHD_Daemon;

namespace sfumato::server {

/// It is called from each connection's own thread, and may take as long as it likes.
class Responder {
 public:
  virtual ~Responder() = default;

  /// Sees a call before its body. If it answers, that is never read.
  virtual std::optional<Answer> screen(const Call& call) = 0;
  virtual Answer answer(const Call& call) = 0;
};

/// HTTP/1.1, by libmicrohttpd. It answers calls for as long as it exists.
class Transport {
 public:
  /// Any more are closed at once.
  static constexpr unsigned kMostConnections = 256;

  Transport(os::ListeningSocket& socket, uint64_t most_body_bytes, Responder& responder);
  ~Transport();
  Transport(const Transport&) = delete;

  /// Waits until the calls that have come in whole have had their answers.
  void finish_answers(std::chrono::seconds at_most) const;

 private:
  class Exchange;

  const uint64_t most_body_bytes_;
  Responder& responder_;
  std::atomic<int> answers_owed_ = 0;
  MHD_Daemon* daemon_ = nullptr;
};

}  // namespace sfumato::server
