#pragma once

#include <chrono>
#include <deque>
#include <functional>
#include <future>
#include <optional>
#include <string>
#include <vector>

#include "devices/metal/objc.h"

namespace sfumato::devices::metal {

/// A place in an MTLBuffer.
struct Place {
  const Object& buffer;
  NSUInteger offset;
};

/// Commands for one GPU, gathered into command buffers, or *batches*. They take effect in order: encoders are serial,
/// and Metal tracks the buffers between them. It also keeps those buffers alive. For one thread at a time.
///
/// Once a batch has failed, so does every later call, since no result can be trusted.
class CommandStream {
 public:
  explicit CommandStream(const Object& device);
  CommandStream(const CommandStream&) = delete;
  CommandStream& operator=(const CommandStream&) = delete;
  /// Waits for the committed batches, and drops the open one.
  ~CommandStream();

  // Each adds a command and returns the number of its batch. They count from 1.
  uint64_t dispatch(const std::function<void(const Object& compute_encoder)>& encode);
  /// The offsets and `bytes` are multiples of 4. `then` runs inside a later call, once the copy is over.
  uint64_t copy(Place from, Place to, NSUInteger bytes, std::function<void()> then = {});

  void commit();
  /// Sleeps until no more than so many committed batches are unfinished. False if `patience` ran out first.
  bool await(size_t unfinished, std::optional<std::chrono::milliseconds> patience = {});
  /// Commits and waits for everything.
  void finish();

  bool has_finished(uint64_t batch);
  bool is_empty() { return has_finished(opened_); }

 private:
  enum class Encoder : uint8_t { None, Compute, Blit };

  struct Batch {
    Object commands;
    int count = 0;
    uint64_t copied_bytes = 0;
    std::vector<std::function<void()>> afterwards;
    /// Metal's own wait has no time limit, so a thread does it for us.
    std::future<void> completion;
  };

  const Object& encoder(Encoder kind);
  void end_encoding();
  uint64_t count_command();
  void retire_oldest();
  void fail_if_lost() const;

  const std::string gpu_name_;
  const Object queue_;
  Batch open_;
  Object encoder_;
  Encoder encoder_kind_ = Encoder::None;
  std::deque<Batch> committed_;
  uint64_t opened_ = 0;
  uint64_t finished_ = 0;
  std::string failure_;
};

}  // namespace sfumato::devices::metal
