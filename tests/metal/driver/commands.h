#pragma once

#include <atomic>
#include <vector>

#include "metal/driver/mac.h"
#include "metal/driver/runtime.h"
#include "metal/driver/shaders.h"

namespace sfumato::test::mac {

/// Its bytes start as NaN.
struct Buffer final : Instance {
  Buffer(uint64_t length, bool shared);
  ~Buffer() override { allocated_bytes -= bytes.size(); }
  Reply receive(Message& message) override;

  static inline std::atomic<uint64_t> allocated_bytes = 0;
  std::vector<unsigned char> bytes;
  const bool is_shared;
};

struct Pipeline final : Instance {
  Pipeline(std::shared_ptr<const Shader> compiled, const GpuModel& gpu);
  Reply receive(Message& message) override;

  const std::shared_ptr<const Shader> shader;
  const uint64_t max_threads;
  const int execution_width;
};

std::shared_ptr<Instance> make_command_queue();

}  // namespace sfumato::test::mac
