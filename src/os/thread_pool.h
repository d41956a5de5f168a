#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>

#include "base/parallel.h"

namespace sfumato::os {

/// The cores that this process may keep busy: its affinity mask, capped by the quota of each enclosing cgroup. On a
/// Mac, the performance cores. `root` is where /proc and /sys are looked for.
int usable_cores(const std::filesystem::path& root = "/");

/// The caller is worker 0. Each worker starts on its own stretch of the indices, so that from one call to the next it
/// meets the data that it left in its cache. Then it helps with the others', so fast cores take more tasks and a worker
/// that is late to wake holds nobody up. Idle workers spin briefly before they sleep, which keeps back-to-back calls
/// cheap. One thread at a time may call `for_each`.
class ThreadPool final : public Workers {
 public:
  explicit ThreadPool(int threads);
  ~ThreadPool() override;

  int count() const override;
  void for_each(int64_t tasks, const Task& task) override;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace sfumato::os
