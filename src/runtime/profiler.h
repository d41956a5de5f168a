#pragma once

#include <chrono>
#include <map>
#include <string>
#include <vector>

#include "runtime/executor.h"

namespace sfumato::runtime {

struct KernelProfile {
  std::string program;
  std::string kernel;
  int64_t launches = 0;
  double seconds = 0;
  int64_t multiply_adds = 0;
};

/// Times every launch of the executors that it observes, and adds them up by program and kernel name.
class Profiler final : public Observer {
 public:
  void before_launch(const Executor& executor, const Launch& launch) override;
  void after_launch(const Executor& executor, const Launch& launch) override;

  /// Slowest first.
  std::vector<KernelProfile> kernels() const;

 private:
  std::chrono::steady_clock::time_point started_;
  std::map<std::pair<std::string, std::string>, KernelProfile> kernels_;
};

}  // namespace sfumato::runtime
