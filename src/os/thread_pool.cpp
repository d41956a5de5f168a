#include "os/thread_pool.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#include "base/error.h"

namespace sfumato::os {
namespace {

constexpr size_t kCacheLine = 128;  // Apple's; and x86 fetches lines in pairs.

void pause_processor() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

/// Lets threads wait for a condition on sequentially consistent atomics, at no cost to the notifier while none sleeps.
class Signal {
 public:
  template <typename Condition>
  void wait(const Condition& holds) {
    if (spin(holds)) return;
    std::unique_lock lock(mutex_);
    ++sleepers_;
    woken_.wait(lock, holds);
    --sleepers_;
  }

  /// Call after making the condition true.
  void notify() {
    if (sleepers_ == 0) return;
    const std::lock_guard lock(mutex_);
    woken_.notify_all();
  }

 private:
  /// Long enough to bridge the ragged end of one kernel and the start of the next. Yielding between rounds keeps
  /// that harmless when threads outnumber cores.
  static constexpr std::chrono::microseconds kSpinTime{1000};
  static constexpr int kSpinsPerYield = 256;

  template <typename Condition>
  static bool spin(const Condition& holds) {
    const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
    do {
      for (int i = 0; i < kSpinsPerYield; ++i) {
        if (holds()) return true;
        pause_processor();
      }
      std::this_thread::yield();
    } while (std::chrono::steady_clock::now() < deadline);
    return false;
  }

  std::atomic<int> sleepers_{0};
  std::mutex mutex_;
  std::condition_variable woken_;
};

/// A call's indices, cut into one stretch for each worker.
class Stretches {
 public:
  explicit Stretches(int workers) : stretches_(workers) {}

  void deal(int64_t tasks) {
    const int64_t count = std::ssize(stretches_);
    for (int64_t index = 0; index < count; ++index) {
      stretches_[index].next.store(tasks * index / count, std::memory_order_relaxed);
      stretches_[index].end = tasks * (index + 1) / count;
    }
  }

  /// The next index of the stretch `current`, which moves on when that is used up. One must be left somewhere.
  int64_t take(size_t& current) {
    for (;; current = (current + 1) % stretches_.size()) {
      const int64_t index = stretches_[current].next.fetch_add(1, std::memory_order_relaxed);
      if (index < stretches_[current].end) return index;
    }
  }

 private:
  struct alignas(kCacheLine) Stretch {
    std::atomic<int64_t> next{0};
    int64_t end = 0;
  };
  std::vector<Stretch> stretches_;
};

}  // namespace

/// A worker owns a task once it has lowered `unclaimed_` from a positive value, and the call cannot return until the
/// worker has reported that task in `unfinished_`. So it may use `task_` and `stretches_` in between, and only then.
class ThreadPool::State {
 public:
  explicit State(int workers) : stretches_(workers) {}
  ~State() {
    stopping_ = true;
    work_posted_.notify();
    for (std::thread& thread : threads_) thread.join();
  }

  int count() const { return static_cast<int>(threads_.size()) + 1; }

  void add_worker() {
    threads_.emplace_back([this, worker = count()] {
      while (!stopping_) {
        work_posted_.wait([this] { return unclaimed_ > 0 || stopping_; });
        work(worker);
      }
    });
  }

  void run(int64_t tasks, const Task& task) {
    ensure(task_ == nullptr, "calls to for_each do not nest");
    task_ = &task;
    stretches_.deal(tasks);
    unfinished_ = tasks;
    unclaimed_ = tasks;
    work_posted_.notify();
    work(0);
    work_finished_.wait([this] { return unfinished_ == 0; });
    task_ = nullptr;
    if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
  }

 private:
  void work(int worker) {
    int64_t claimed = 0;
    size_t stretch = worker;
    while (unclaimed_-- > 0) {
      ++claimed;
      try {
        (*task_)(stretches_.take(stretch), worker);
      } catch (...) {
        claimed += std::max<int64_t>(0, unclaimed_.exchange(0));
        const std::lock_guard lock(failure_mutex_);
        if (!failure_) failure_ = std::current_exception();
      }
    }
    if (claimed > 0 && unfinished_.fetch_sub(claimed) == claimed) work_finished_.notify();
  }

  alignas(kCacheLine) std::atomic<int64_t> unclaimed_{0};
  alignas(kCacheLine) std::atomic<int64_t> unfinished_{0};
  alignas(kCacheLine) const Task* task_ = nullptr;
  Stretches stretches_;
  std::atomic<bool> stopping_{false};
  Signal work_posted_;
  Signal work_finished_;
  std::mutex failure_mutex_;
  std::exception_ptr failure_;
  std::vector<std::thread> threads_;
};

ThreadPool::ThreadPool(int threads) {
  ensure(threads >= 1, "a pool of {} threads", threads);
  state_ = std::make_unique<State>(threads);
  try {
    while (state_->count() < threads) state_->add_worker();
  } catch (const std::system_error& error) {
    fail(Fault::Environment, "cannot start {} threads: {}. Ask for fewer with --threads.", threads, error.what());
  }
}

ThreadPool::~ThreadPool() = default;

int ThreadPool::count() const { return state_->count(); }

void ThreadPool::for_each(int64_t tasks, const Task& task) {
  if (tasks == 1) task(0, 0);
  if (tasks > 1) state_->run(tasks, task);
}

}  // namespace sfumato::os
