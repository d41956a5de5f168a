#include "tune/rig.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <random>

#include "compiler/checker.h"

namespace sfumato::tune {
namespace {

using pipeline::kPause;
using pipeline::Task;
using runtime::BufferView;

/// Prime, so that the pattern never lines up with a row or a tile.
constexpr size_t kPatternLength = 65521;
/// More than most last-level caches hold.
constexpr uint64_t kColdWeightBytes = 64 << 20;
constexpr uint64_t kMostWeightCopies = 8;

/// As a share of the largest value. Schedules round differently, and Winograd's larger tiles by some 1e-4.
double allowed_difference(const Workload& workload) {
  const DType factors = workload.graph[*workload.fusion.anchor].attributes.factors;
  return factors == DType::F32 && workload.graph[workload.fusion.root].dtype == DType::F32 ? 1e-3 : 0x1p-6;
}

}  // namespace

std::unique_ptr<Contender> make_contender(const Workload& workload, const target::Target& target,
                                          const schedule::Schedule& schedule) {
  auto outcome = compiler::compile_fused(workload.graph, {workload.fusion}, target,
                                         {.reschedule = [&](auto&&...) { return schedule; }});
  auto* compilation = std::get_if<compiler::Compilation>(&outcome);
  if (compilation == nullptr) return nullptr;
  std::string summary = print(compilation->program);
  for (const kernel::Kernel& kernel : compilation->kernels) summary += fingerprint(kernel).hex();
  return std::make_unique<Contender>(Contender{schedule, std::move(*compilation), hash_of(summary)});
}

Rig::Rig(const Host& host, const Workload& workload, runtime::Program program)
    : host_(host), workload_(workload), program_(std::move(program)), pattern_(kPatternLength) {
  // Multiples of 1/64 below 2, which every type holds exactly.
  std::minstd_rand random;
  for (float& value : pattern_) value = static_cast<float>(static_cast<int>(random() % 255) - 127) / 64;
}

Task Rig::load() {
  for (const runtime::Port& port : program_.ports) {
    auto& buffers = ports_.emplace_back();
    for (const runtime::Band& band : port.bands) buffers.push_back(host_.device.allocate(band.bytes));
    fill(ports_.size() - 1, pattern_);
    co_await kPause;
  }
  const uint64_t copies = kColdWeightBytes / std::max<uint64_t>(program_.weight_bytes(), 1) + 1;
  while (stores_.size() < std::min(copies, kMostWeightCopies)) {
    weights::Store& store =
        *stores_.emplace_back(std::make_unique<weights::Store>(host_.device, host_.weights, host_.workers));
    weights_.push_back(store.request(program_.weights));
    while (!store.advance()) co_await kPause;
  }
}

void Rig::fill(size_t port, std::span<const float> pattern) {
  const runtime::Port& filled = program_.ports[port];
  std::vector<std::byte> period(pattern.size() * size_of(filled.dtype));
  encode_floats(filled.dtype, pattern, period);
  for (size_t band = 0; band < filled.bands.size(); ++band) {
    const auto [first, bytes] = filled.bands[band];
    for (uint64_t done = 0; done < bytes;) {
      const size_t phase = (first + done) % period.size();
      const auto count = static_cast<size_t>(std::min<uint64_t>(period.size() - phase, bytes - done));
      host_.device.upload(std::span(period).subspan(phase, count), {ports_[port][band].get(), done, count});
      done += count;
    }
  }
}

Task Rig::settle() {
  while (!host_.device.idle()) co_await kPause;
}

Task Rig::prepare(Contender& contender) {
  const std::vector<kernel::Binary> binaries = host_.toolchain.build(contender.compilation.kernels);
  co_await kPause;  // A page compiles its pipelines here.
  contender.executor =
      std::make_unique<runtime::Executor>(host_.device, contender.compilation.program, binaries, weights_[0]);
  for (size_t port = 0; port < ports_.size(); ++port) {
    std::vector<BufferView> bands;
    for (const auto& buffer : ports_[port]) bands.push_back(BufferView::of(*buffer));
    contender.executor->bind(program_.ports[port].name, bands);
  }
}

Task Rig::time(Contender& contender, int repeats, double until, double& seconds) {
  if (!contender.executor) co_await prepare(contender);
  runtime::Executor& executor = *contender.executor;
  co_await settle();
  const double start = host_.now();
  is_timing_ = true;
  bool is_late = false;
  for (int run = 0; run < repeats && !is_late; ++run) {
    const std::vector<BufferView>& weights = weights_[turn_++ % weights_.size()];
    for (size_t index = 0; index < weights.size(); ++index) executor.bind_weight(index, weights[index]);
    executor.start(Rate::Model);
    while (!is_late && !executor.advance()) {
      do {
        co_await kPause;
      } while (!host_.device.wants_more());
      is_late = host_.now() > until;
    }
  }
  while (!host_.device.idle()) co_await kPause;
  is_timing_ = false;
  seconds = is_late ? std::numeric_limits<double>::infinity() : std::max(host_.now() - start, 1e-9) / repeats;
}

Task Rig::compute(Contender& contender, std::vector<float>& result) {
  const runtime::Port& output = program_.ports.back();
  fill(ports_.size() - 1, std::vector(kPatternLength, std::numeric_limits<float>::quiet_NaN()));
  double seconds = 0;
  co_await time(contender, 1, std::numeric_limits<double>::infinity(), seconds);
  std::vector<std::byte> bytes(output.bytes());
  contender.executor->download(contender.compilation.program.operations[0].result, bytes);
  co_await settle();
  result.resize(output.shape.elements());
  decode_floats(output.dtype, bytes, result);
}

std::vector<float> Rig::values_of_input(graph::NodeId id) const {
  std::vector<float> values(workload_.graph[id].shape.elements());
  for (size_t at = 0; at < values.size(); at += kPatternLength) {
    std::copy_n(pattern_.begin(), std::min(kPatternLength, values.size() - at), values.begin() + at);
  }
  return values;
}

Task Rig::check(Contender& contender, Contender& trusted, bool& is_right) {
  std::vector<float> actual;
  std::vector<float> expected;
  co_await compute(contender, actual);
  co_await compute(trusted, expected);
  float largest = 0;
  for (const float value : expected) largest = std::max(largest, std::abs(value));
  const double allowed = largest * allowed_difference(workload_);
  is_right = std::ranges::equal(actual, expected, [&](float a, float b) { return std::abs(a - b) <= allowed; });
  if (!is_right) co_return;

  expected = {};
  compiler::Checker checker(contender.compilation, host_.weights);
  checker.check(
      0, [&](graph::NodeId id) { return id == workload_.fusion.root ? std::move(actual) : values_of_input(id); },
      compiler::Checker::Coverage::Sample);
  is_right = !checker.first_mismatch();
}

}  // namespace sfumato::tune
