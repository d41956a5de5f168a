#pragma once

#include <sfumato/sfumato.h>

#include <atomic>
#include <chrono>
#include <mutex>
#include <thread>
#include <vector>

#include "api/types.h"

namespace sfumato::library {

/// One call's callbacks. Any thread may tell it things, but they run only on the one that made it, so that users need
/// no locks and an interpreter is entered only where it expects to be.
class Caller {
 public:
  static constexpr std::chrono::milliseconds kAskingInterval{10};

  /// `callbacks` may be null.
  explicit Caller(const sfumato_callbacks* callbacks);

  void tell(const api::Progress& progress);
  void tell(const api::Download& download);
  void tell(const api::Message& message);
  void show(const api::Image& preview);
  bool is_cancelled();
  /// Passes on what is still untold, and fails if the caller then asks to cancel.
  void finish();

 private:
  using Clock = std::chrono::steady_clock;

  bool is_own_thread() const { return std::this_thread::get_id() == thread_; }
  void report(const sfumato_progress& progress);
  void pass_on_messages();
  void ask();

  const sfumato_callbacks callbacks_;
  const std::thread::id thread_ = std::this_thread::get_id();
  std::atomic<bool> cancelled_ = false;
  Clock::time_point next_asking_;
  std::mutex mutex_;
  std::vector<api::Message> untold_;
};

}  // namespace sfumato::library
