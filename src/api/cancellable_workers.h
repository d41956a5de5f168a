#pragma once

#include "api/types.h"
#include "base/parallel.h"

namespace sfumato::api {

/// Workers that look for a cancellation before each task. One advance may build many kernels, and on a slow
/// processor or disk any may take over a second.
class CancellableWorkers final : public Workers {
 public:
  CancellableWorkers(Workers& workers, const Listener& listener) : workers_(workers), listener_(listener) {}

  int count() const override { return workers_.count(); }
  void for_each(int64_t tasks, const Task& task) override {
    workers_.for_each(tasks, [&](int64_t index, int worker) {
      listener_.check_cancelled();
      task(index, worker);
    });
  }

 private:
  Workers& workers_;
  const Listener& listener_;
};

}  // namespace sfumato::api
