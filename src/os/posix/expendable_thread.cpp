#include "os/expendable_thread.h"

#include <unistd.h>

#include <condition_variable>
#include <csignal>
#include <mutex>
#include <thread>

namespace sfumato::os {

class ExpendableThread::State {
 public:
  State() : thread_([this] { serve(); }) {
    [[maybe_unused]] static const int installed = [] {
      struct sigaction action{};
      action.sa_handler = on_abort;
      return sigaction(SIGABRT, &action, &earlier_action_);
    }();
  }

  ~State() {
    if (phase_ == Phase::Aborted) {
      thread_.detach();
    } else {
      enter(Phase::Leaving);
      thread_.join();
    }
  }

  bool run(const std::function<void()>& work) {
    std::unique_lock lock(mutex_);
    if (phase_ == Phase::Aborted) return false;
    work_ = &work;
    phase_ = Phase::Working;
    changed_.notify_one();
    changed_.wait(lock, [&] { return phase_ != Phase::Working; });
    return phase_ == Phase::Waiting;
  }

 private:
  enum class Phase : uint8_t { Waiting, Working, Aborted, Leaving };

  /// A signal that `abort` raises is synchronous, so its handler may lock. POSIX lets it not return.
  static void on_abort(int signal) {
    if (working_for_ == nullptr) {
      sigaction(signal, &earlier_action_, nullptr);
      raise(signal);
      return;
    }
    working_for_->enter(Phase::Aborted);
    while (true) pause();
  }

  void enter(Phase phase) {
    const std::lock_guard lock(mutex_);
    phase_ = phase;
    changed_.notify_one();
  }

  bool await_work() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return phase_ != Phase::Waiting; });
    return phase_ == Phase::Working;
  }

  void serve() {
    while (await_work()) {
      working_for_ = this;
      (*work_)();
      working_for_ = nullptr;
      enter(Phase::Waiting);
    }
  }

  static inline struct sigaction earlier_action_;
  static inline thread_local State* working_for_ = nullptr;

  std::mutex mutex_;
  std::condition_variable changed_;
  Phase phase_ = Phase::Waiting;
  const std::function<void()>* work_ = nullptr;
  std::thread thread_;
};

ExpendableThread::ExpendableThread() : state_(std::make_unique<State>()) {}
ExpendableThread::~ExpendableThread() = default;

bool ExpendableThread::run(const std::function<void()>& work) { return state_->run(work); }

}  // namespace sfumato::os
