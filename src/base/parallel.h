#pragma once

#include <cstdint>
#include <functional>

namespace sfumato {

/// Threads, as the core sees them.
class Workers {
 public:
  /// `worker` is below `count()`, and no two calls that run at once share it.
  using Task = std::function<void(int64_t index, int worker)>;

  virtual ~Workers() = default;
  virtual int count() const = 0;
  /// Runs `task` for each index below `tasks`, in any order, and returns when all are done. If one fails, the rest
  /// may be dropped and the failure reaches the caller. Calls do not nest.
  virtual void for_each(int64_t tasks, const Task& task) = 0;
};

/// Runs everything on the calling thread.
class SerialWorkers final : public Workers {
 public:
  int count() const override { return 1; }
  void for_each(int64_t tasks, const Task& task) override {
    for (int64_t index = 0; index < tasks; ++index) task(index, 0);
  }
};

}  // namespace sfumato
