#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <functional>
#include <mutex>
#include <optional>
#include <string>

#include "api/types.h"

namespace sfumato::server {

struct Job {
  /// The client's name for it. It may be empty.
  std::string id;
  /// The pictures that are sampled at once, without which progress cannot be told.
  int64_t batch_size = 1;
  /// Runs on the device's thread. The listener cancels it, and takes its progress and previews.
  std::function<void(const api::Listener&)> work;
  /// Asked often, on the thread that waits for it.
  std::function<bool()> is_abandoned;
};

/// How far a job has come.
struct Standing {
  std::string id;
  /// How many wait before it. Nothing once it runs.
  std::optional<int64_t> place;
  std::optional<api::Progress> progress;
  /// Of all its work, from 0 to 1. It never falls.
  double fraction = 0;
  double seconds = 0;
  bool is_cancelled = false;
  std::optional<api::Image> preview;
};

/// Gives the device to one job at a time, in order of arrival. After SIGTERM it takes no more, and Ctrl-C also cancels
/// those that it has.
class Queue {
 public:
  /// So many may wait while one runs.
  explicit Queue(int64_t capacity) : capacity_(capacity) {}

  /// Runs jobs on this thread, until the queue is closed and empty.
  void work();

  /// Refuses if a job could not join now.
  void check_room() const;
  /// Joins or refuses, waits until the job has ended, and fails as it did.
  void run(const Job& job);

  // With an empty id, these mean the job that runs.
  void interrupt(const std::string& id);
  /// Nothing if there is no such job.
  std::optional<Standing> standing(const std::string& id) const;

  struct Length {
    int64_t running = 0;
    int64_t waiting = 0;
  };
  Length length() const;
  static bool is_closed();

 private:
  using Clock = std::chrono::steady_clock;
  struct Ticket;

  void attend(Ticket& ticket);
  // These three need the lock.
  void check_room_locked() const;
  void cancel(Ticket& ticket);
  Ticket* find(const std::string& id) const;

  const int64_t capacity_;
  mutable std::mutex mutex_;
  std::condition_variable arrived_;
  /// Each belongs to the thread that waits for it.
  std::deque<Ticket*> waiting_;
  Ticket* running_ = nullptr;
  double usual_seconds_ = 1;
};

}  // namespace sfumato::server
