#pragma once

#include <coroutine>
#include <exception>
#include <utility>

namespace sfumato::pipeline {

/// A state machine written as a straight line. A task does nothing until it is advanced, and gives control back to the
/// host at `co_await kPause`, and on entering another task with `co_await`. Destroying it cancels it.
class [[nodiscard]] Task {
 public:
  struct promise_type {
    Task* awaited = nullptr;

    Task get_return_object() { return Task(Handle::from_promise(*this)); }
    std::suspend_always initial_suspend() noexcept { return {}; }
    std::suspend_always final_suspend() noexcept { return {}; }
    void return_void() {}
    /// A failure leaves through `advance`, as it would leave a plain function.
    void unhandled_exception() { std::rethrow_exception(std::current_exception()); }
  };
  using Handle = std::coroutine_handle<promise_type>;

  Task(Task&& other) noexcept : handle_(std::exchange(other.handle_, nullptr)) {}
  ~Task() {
    if (handle_) handle_.destroy();
  }

  /// Runs to the next pause. Returns true at the end. Not to be called after a failure.
  bool advance() {
    Task*& awaited = handle_.promise().awaited;
    if (awaited != nullptr && !awaited->advance()) return false;
    awaited = nullptr;
    if (!handle_.done()) handle_.resume();
    return handle_.done();
  }

  bool await_ready() const { return false; }
  void await_suspend(Handle caller) { caller.promise().awaited = this; }
  void await_resume() const {}

 private:
  explicit Task(Handle handle) : handle_(handle) {}

  Handle handle_;
};

inline constexpr std::suspend_always kPause;

}  // namespace sfumato::pipeline
