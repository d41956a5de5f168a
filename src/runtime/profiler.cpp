#include "runtime/profiler.h"

#include <algorithm>

namespace sfumato::runtime {

void Profiler::before_launch(const Executor& executor, const Launch& /*launch*/) {
  executor.device().wait();
  started_ = std::chrono::steady_clock::now();
}

void Profiler::after_launch(const Executor& executor, const Launch& launch) {
  const std::optional<double> by_device = executor.device().time_launches();
  executor.device().wait();
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - started_;
  const std::string& program = executor.program().name;
  const std::string& kernel = executor.program().kernel_names[launch.kernel];
  KernelProfile& profile = kernels_.try_emplace({program, kernel}, KernelProfile{program, kernel}).first->second;
  ++profile.launches;
  profile.seconds += by_device.value_or(elapsed.count());
  profile.multiply_adds += launch.multiply_adds;
}

std::vector<KernelProfile> Profiler::kernels() const {
  std::vector<KernelProfile> all;
  all.reserve(kernels_.size());
  for (const auto& [name, profile] : kernels_) all.push_back(profile);
  std::ranges::sort(all, std::greater{}, &KernelProfile::seconds);
  return all;
}

}  // namespace sfumato::runtime
