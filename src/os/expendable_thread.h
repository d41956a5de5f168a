#pragma once

#include <functional>
#include <memory>

namespace sfumato::os {

/// A thread for calls into a library that reports some failures by calling `abort`. That stops this thread for good,
/// and the process carries on. An abort on any other thread does what it did before. Windows has no such thing.
class ExpendableThread {
 public:
  ExpendableThread();
  ~ExpendableThread();
  ExpendableThread(const ExpendableThread&) = delete;
  ExpendableThread& operator=(const ExpendableThread&) = delete;

  /// Waits for `work`, which must not throw. False if it aborted, and from then on without running anything. One
  /// thread at a time may call this.
  [[nodiscard]] bool run(const std::function<void()>& work);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace sfumato::os
