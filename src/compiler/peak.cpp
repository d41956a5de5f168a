#include "compiler/peak.h"

#include <algorithm>
#include <chrono>

#include "base/shape.h"
#include "kernel/builder.h"

namespace sfumato::compiler {
namespace {

using kernel::Address;
using kernel::Builder;
using kernel::Scalar;
using kernel::Value;
using kernel::Variable;

constexpr int kGpuThreads = 128;

/// Independent chains of multiply-adds that never touch memory. Its argument is their length, and each thread writes
/// one float.
struct Workload {
  kernel::Kernel kernel;
  int64_t multiply_adds_per_trip = 0;
};

Workload plain_workload(const target::Target& target) {
  const int lanes = target.is_gpu() ? 4 : target.lanes;
  const int threads = target.is_gpu() ? kGpuThreads : 1;
  constexpr int kChains = 12;
  Builder builder("peak", target.is_gpu() ? std::optional(kernel::Group{threads}) : std::nullopt);
  const Address out = builder.buffer("out", kernel::Space::Output, Scalar::F32);
  const Value place = target.is_gpu() ? builder.task() * threads + builder.thread() : builder.task();
  const Value factor = 1 / (builder.iota(lanes) + to_float(place + 2));
  std::vector<Variable> chains;
  chains.reserve(kChains);
  for (int chain = 0; chain < kChains; ++chain) chains.emplace_back(factor + chain);
  builder.loop(builder.argument("trips"), [&](Value) {
    for (const Variable& chain : chains) chain.set(multiply_add(chain.get(), factor, factor));
  });
  Value total = factor;
  for (const Variable& chain : chains) total = total + chain.get();
  (out + place).store(sum_lanes(total));
  return {builder.kernel(), int64_t{threads} * kChains * lanes};
}

/// A float that depends on the sums, so that no compiler can drop them.
Value witness(Builder& builder, const MatrixAtom& atom, Value sums) {
  if (atom.known_layout) return sum_lanes(unpack(sums));
  const int64_t size = int64_t{atom.rows} * atom.columns;
  const Address staged =
      builder.shared("sums", Scalar::F32, kGpuThreads / atom.threads * size) + builder.thread() / atom.threads * size;
  builder.barrier();
  staged.store_fragment(sums, atom.columns);
  builder.barrier();
  return (staged + builder.thread() % size).load();
}

Workload matrix_workload(const MatrixAtom& atom) {
  constexpr int kLefts = 2;
  constexpr int kRights = 4;
  Builder builder("peak", kernel::Group{kGpuThreads, atom});
  const Address out = builder.buffer("out", kernel::Space::Output, Scalar::F32);
  const int64_t side = std::max({atom.rows, atom.columns, atom.depth});
  const int64_t elements = round_up(kRights * side * side, kGpuThreads);
  const Address factors = builder.shared("factors", kernel::scalar_of(atom.factors), elements);
  builder.loop(0, elements, kGpuThreads, [&](Value first) {
    const Value at = first + builder.thread();
    (factors + at).store(1 / to_float(at + 2));
  });
  builder.barrier();

  // No two chains have the same factors, or a compiler could merge them.
  std::vector<Value> lefts, rights;
  for (int at = 0; at < kRights; ++at) {
    const Address matrix = factors + at * side * side;
    if (at < kLefts) lefts.push_back(matrix.load_fragment(Scalar::Left, side));
    rights.push_back(matrix.load_transposed(side));
  }
  std::vector<Variable> chains;
  while (chains.size() < lefts.size() * rights.size()) chains.emplace_back(builder.zero_sums());
  builder.loop(builder.argument("trips"), [&](Value) {
    for (size_t at = 0; at < chains.size(); ++at) {
      chains[at].set(matrix_multiply_add(lefts[at / kRights], rights[at % kRights], chains[at].get()));
    }
  });
  Value total = builder.constant(0);
  for (const Variable& chain : chains) total = total + witness(builder, atom, chain.get());
  (out + builder.task() * kGpuThreads + builder.thread()).store(total);
  return {builder.kernel(), std::ssize(chains) * (kGpuThreads / atom.threads) * atom.rows * atom.columns * atom.depth};
}

Workload workload_for(const target::Target& target, Precision precision) {
  const std::optional<MatrixAtom> atom = precision == Precision::Single ? std::nullopt : target.atom_for(DType::F16);
  return atom ? matrix_workload(*atom) : plain_workload(target);
}

}  // namespace

kernel::Kernel peak_kernel(const target::Target& target, Precision precision) {
  return workload_for(target, precision).kernel;
}

double measure_peak(runtime::Device& device, kernel::Toolchain& toolchain, Precision precision) {
  using Clock = std::chrono::steady_clock;
  using std::chrono::milliseconds;
  const target::Target& target = device.target();
  const Workload workload = workload_for(target, precision);
  const int64_t tasks = int64_t{64} * target.workers;
  const auto loaded = device.load(toolchain.build({&workload.kernel, 1}).front());
  const auto out = device.allocate(tasks * kGpuThreads * sizeof(float));
  const runtime::BufferView view = runtime::BufferView::of(*out);

  int64_t trips = 4;
  const auto run = [&] {
    const Clock::time_point before = Clock::now();
    device.launch(*loaded, {&view, 1}, {&trips, 1}, {0, tasks});
    device.wait();
    return std::chrono::duration<double>(Clock::now() - before);
  };
  run();  // A driver may compile at the first launch.

  // Launches grow until they outlast their overhead, but stay far within a watchdog's patience. Mesa's software
  // driver also ends any loop after 65,535 trips.
  const int64_t most_trips = target.is_gpu() ? 1 << 15 : 1 << 20;
  double best = 0;
  for (const Clock::time_point start = Clock::now(); Clock::now() - start < milliseconds(500);) {
    const auto taken = run();
    best = std::max(best, static_cast<double>(tasks * trips * workload.multiply_adds_per_trip) / taken.count());
    if (taken < milliseconds(20) && trips < most_trips) trips *= 2;
  }
  return best;
}

}  // namespace sfumato::compiler
