#include "compiler/peak.h"

#include <algorithm>
#include <chrono>

#include "kernel/builder.h"

namespace sfumato::compiler {
namespace {

constexpr int kChains = 12;
constexpr int64_t kTrips = 1 << 18;

/// Independent chains of multiply-adds that never touch memory.
kernel::Kernel peak_kernel(int lanes) {
  kernel::Builder builder("peak");
  const kernel::Address out = builder.buffer("out", kernel::Space::Output, kernel::Scalar::F32);
  const kernel::Value factor = 1 / (builder.iota(lanes) + to_float(builder.task() + 2));
  std::vector<kernel::Variable> chains;
  chains.reserve(kChains);
  for (int chain = 0; chain < kChains; ++chain) chains.emplace_back(factor + chain);
  builder.loop(kTrips, [&](kernel::Value) {
    for (const kernel::Variable& chain : chains) chain.set(multiply_add(chain.get(), factor, factor));
  });
  kernel::Value total = factor;
  for (const kernel::Variable& chain : chains) total = total + chain.get();
  (out + builder.task() * lanes).store(total);
  return builder.kernel();
}

}  // namespace

double measure_peak(runtime::Device& device, kernel::Toolchain& toolchain) {
  using Clock = std::chrono::steady_clock;
  const int lanes = device.target().lanes;
  const int64_t tasks = 64 * device.target().workers;
  const kernel::Kernel kernel = peak_kernel(lanes);
  const auto loaded = device.load(toolchain.build({&kernel, 1}).front());
  const auto out = device.allocate(tasks * lanes * sizeof(float));
  const runtime::BufferView view = runtime::BufferView::of(*out);

  std::chrono::duration<double> best = std::chrono::hours(1);
  for (const Clock::time_point start = Clock::now(); Clock::now() - start < std::chrono::milliseconds(500);) {
    const Clock::time_point before = Clock::now();
    device.launch(*loaded, {&view, 1}, {}, {0, tasks});
    device.wait();
    best = std::min<std::chrono::duration<double>>(best, Clock::now() - before);
  }
  return static_cast<double>(tasks * kTrips * kChains * lanes) / best.count();
}

}  // namespace sfumato::compiler
