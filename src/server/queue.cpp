#include "server/queue.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <exception>
#include <utility>

#include "os/terminal.h"
#include "server/http.h"

namespace sfumato::server {
namespace {

/// Neither a signal nor a socket can wake a condition variable.
constexpr std::chrono::milliseconds kGlance{25};

double fraction_of(const api::Progress& progress, int64_t batch_size) {
  // The rest is for decoding.
  constexpr double kSamplingShare = 0.95;
  if (progress.images == 0) return 0;
  const double sampled =
      progress.phase == api::Phase::Sample ? (progress.pass + progress.fraction) / progress.passes : 0;
  const int64_t batch = std::min(batch_size, progress.images - progress.image);
  return (progress.image + kSamplingShare * sampled * batch) / progress.images;
}

}  // namespace

struct Queue::Ticket {
  const Job& job;
  Standing standing{job.id};
  Clock::time_point began;
  /// Read by every worker, without the lock.
  std::atomic<bool> is_cancelled = false;
  bool has_ended = false;
  std::exception_ptr failure;
  std::condition_variable ended;

  double seconds() const { return std::chrono::duration<double>(Clock::now() - began).count(); }
};

bool Queue::is_closed() { return os::asked_to_terminate() || os::interrupted(); }

void Queue::work() {
  std::unique_lock lock(mutex_);
  while (!waiting_.empty() || !is_closed()) {
    if (waiting_.empty()) {
      arrived_.wait_for(lock, 4 * kGlance);
      continue;
    }
    Ticket& ticket = *(running_ = waiting_.front());
    waiting_.pop_front();
    ticket.began = Clock::now();
    lock.unlock();
    attend(ticket);
    lock.lock();
    if (!ticket.failure) usual_seconds_ = std::lerp(usual_seconds_, ticket.seconds(), 0.5);
    running_ = nullptr;
    ticket.has_ended = true;
    ticket.ended.notify_one();
  }
}

void Queue::attend(Ticket& ticket) {
  Standing& standing = ticket.standing;
  const api::Listener listener{
      .progress =
          [&](const api::Progress& progress) {
            const std::scoped_lock lock(mutex_);
            standing.progress = progress;
            standing.fraction = std::max(standing.fraction, fraction_of(progress, ticket.job.batch_size));
          },
      .cancelled = [&] { return ticket.is_cancelled.load(std::memory_order_relaxed) || os::interrupted(); },
      .preview =
          [&](const api::Image& preview) {
            const std::scoped_lock lock(mutex_);
            standing.preview = preview;
          }};
  try {
    listener.check_cancelled();
    ticket.job.work(listener);
  } catch (...) {
    ticket.failure = std::current_exception();
  }
}

void Queue::check_room() const {
  const std::scoped_lock lock(mutex_);
  check_room_locked();
}

void Queue::check_room_locked() const {
  if (is_closed()) refuse(Status::Unavailable, "the server is shutting down. Try again once it is back.");
  if (std::ssize(waiting_) + (running_ != nullptr) <= capacity_) return;
  // There is room once the running job ends.
  const double left = usual_seconds_ * (1 - (running_ != nullptr ? running_->standing.fraction : 0));
  const auto seconds = std::max<int64_t>(std::llround(std::ceil(left)), 1);
  throw Refusal(Status::TooManyRequests, fmt::format("the queue is full. Try again in {} s.", seconds),
                {{"Retry-After", std::to_string(seconds)}});
}

void Queue::run(const Job& job) {
  Ticket ticket{job};
  std::unique_lock lock(mutex_);
  check_room_locked();
  waiting_.push_back(&ticket);
  arrived_.notify_one();
  while (!ticket.ended.wait_for(lock, kGlance, [&] { return ticket.has_ended; })) {
    if (job.is_abandoned()) cancel(ticket);
  }
  if (ticket.failure) std::rethrow_exception(ticket.failure);
}

void Queue::cancel(Ticket& ticket) {
  ticket.is_cancelled = true;
  if (std::erase(waiting_, &ticket) == 0) return;
  ticket.failure = std::make_exception_ptr(Error(Fault::Interrupted, "Interrupted."));
  ticket.has_ended = true;
  ticket.ended.notify_one();
}

Queue::Ticket* Queue::find(const std::string& id) const {
  if (id.empty() || (running_ != nullptr && running_->job.id == id)) return running_;
  const auto found = std::ranges::find_if(waiting_, [&](const Ticket* ticket) { return ticket->job.id == id; });
  return found == waiting_.end() ? nullptr : *found;
}

void Queue::interrupt(const std::string& id) {
  const std::scoped_lock lock(mutex_);
  if (Ticket* ticket = find(id)) cancel(*ticket);
}

std::optional<Standing> Queue::standing(const std::string& id) const {
  const std::scoped_lock lock(mutex_);
  const Ticket* ticket = find(id);
  if (ticket == nullptr) return std::nullopt;
  Standing standing = ticket->standing;
  standing.is_cancelled = ticket->is_cancelled;
  if (ticket == running_) {
    standing.seconds = ticket->seconds();
  } else {
    standing.place = std::ranges::find(waiting_, ticket) - waiting_.begin();
  }
  return standing;
}

Queue::Length Queue::length() const {
  const std::scoped_lock lock(mutex_);
  return {running_ != nullptr, std::ssize(waiting_)};
}

}  // namespace sfumato::server
