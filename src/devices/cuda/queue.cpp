#include "devices/cuda/queue.h"

#include <algorithm>
#include <chrono>
#include <thread>
#include <utility>

namespace sfumato::devices::cuda {
namespace {

using namespace std::chrono_literals;

/// The executor's batches are sized for watchdogs that time a whole submission, and CUDA's times each kernel. This many
/// hold a step of SD 1.5 at 512x512 on all but the smallest GPUs, and take well under a second.
constexpr int kBatchesPerGraph = 16;

/// The driver has no wait with a time limit. The naps are short, since the GPU may have nothing to do until we wake.
bool happens_soon(const Event& event) {
  const auto deadline = std::chrono::steady_clock::now() + 5ms;
  while (true) {
    const Result result = driver().cuEventQuery.attempt(event.get());
    if (result != Result::NotReady) {
      check(result, driver().cuEventQuery.name);
      return true;
    }
    if (std::chrono::steady_clock::now() >= deadline) return false;
    std::this_thread::sleep_for(50us);
  }
}

}  // namespace

Queue::Queue()
    : stream_(create<Stream>(driver().cuStreamCreate, kStreamNonBlocking)),
      sent_{sleepy_event(), sleepy_event()},
      end_(sleepy_event()) {}

Queue::~Queue() { drain(); }

template <typename Work>
auto Queue::guarded(const Work& work) {
  const std::scoped_lock lock(mutex_);
  if (failure_) std::rethrow_exception(failure_);
  try {
    return work();
  } catch (...) {
    failure_ = std::current_exception();
    throw;
  }
}

void Queue::send_gathered() {
  batches_ = 0;
  if (gathered_.empty()) return;
  has_unmarked_work_ = true;
  const bool is_lone = gathered_.size() == 1;
  graphs_.run(std::exchange(gathered_, {}), stream_.get());
  // If the sampler's update counted as a batch, the host could not prepare the next step during this one.
  if (is_lone) return;
  std::swap(sent_[0], sent_[1]);
  driver().cuEventRecord(sent_[1].get(), stream_.get());
}

const Event& Queue::mark_end() {
  send_gathered();
  if (std::exchange(has_unmarked_work_, false)) driver().cuEventRecord(end_.get(), stream_.get());
  return end_;
}

void Queue::add(Launch launch) {
  guarded([&] { gathered_.push_back(std::move(launch)); });
}

void Queue::end_batch() {
  guarded([&] {
    if (++batches_ == kBatchesPerGraph) send_gathered();
  });
}

void Queue::upload(std::span<const std::byte> bytes, Address to) {
  for (size_t done = 0; done < bytes.size(); done += Staging::kSlotBytes) {
    const auto piece = bytes.subspan(done, std::min(Staging::kSlotBytes, bytes.size() - done));
    staging_.send(piece, [&](const void* pinned, CUevent_st* copied) {
      guarded([&] {
        send_gathered();
        has_unmarked_work_ = true;
        driver().cuMemcpyHtoDAsync_v2(to + done, pinned, piece.size(), stream_.get());
        driver().cuEventRecord(copied, stream_.get());
      });
    });
  }
}

void Queue::download(Address from, std::span<std::byte> to) {
  guarded([&] {
    // A copy to ordinary memory spins until its turn comes.
    driver().cuEventSynchronize(mark_end().get());
    if (to.empty()) return;
    driver().cuMemcpyDtoHAsync_v2(to.data(), from, to.size(), stream_.get());
    driver().cuStreamSynchronize(stream_.get());
  });
}

bool Queue::has_room() {
  return guarded([&] { return happens_soon(sent_[0]); });
}

bool Queue::is_idle() {
  return guarded([&] { return happens_soon(mark_end()); });
}

std::optional<double> Queue::time_gathered() {
  return guarded([&]() -> std::optional<double> {
    if (has_unmarked_work_) return std::nullopt;
    const Event start = create<Event>(driver().cuEventCreate, 0);
    const Event stop = create<Event>(driver().cuEventCreate, kEventBlockingSync);
    // Holds the stream until the rest is in it. Otherwise the clock would count the time that launching takes us.
    driver().cuLaunchHostFunc(stream_.get(), [](void*) { std::this_thread::sleep_for(100us); }, nullptr);
    driver().cuEventRecord(start.get(), stream_.get());
    for (const Launch& launch : std::exchange(gathered_, {})) launch_directly(launch, stream_.get());
    driver().cuEventRecord(stop.get(), stream_.get());
    driver().cuEventSynchronize(stop.get());
    float milliseconds = 0;
    driver().cuEventElapsedTime(&milliseconds, start.get(), stop.get());
    return milliseconds / 1000.0;
  });
}

void Queue::drain() noexcept {
  try {
    guarded([&] { driver().cuEventSynchronize(mark_end().get()); });
  } catch (...) {
    // What was sent before the failure may still be running.
    driver().cuStreamSynchronize.attempt(stream_.get());
  }
}

void Queue::forget(const CUfunc_st* function) {
  const std::scoped_lock lock(mutex_);
  graphs_.forget(function);
}

}  // namespace sfumato::devices::cuda
