#include "schedule/space.h"

#include <algorithm>
#include <bit>

#include "schedule/cpu/costs.h"
#include "schedule/cpu/strassen.h"
#include "schedule/cpu/winograd.h"
#include "schedule/gpu/attention.h"
#include "schedule/gpu/costs.h"
#include "schedule/gpu/matmul.h"
#include "schedule/parameters.h"

namespace sfumato::schedule {
namespace {

/// No GPU has registers for more.
constexpr int kMostSums = 256;

enum class Work : uint8_t { Streaming, CpuProduct, CpuAttention, GpuProduct, GpuAttention };

Work work_of(const Problem& problem) {
  const graph::Op op = problem.fusion.anchor ? problem.anchor().op : graph::Op::Add;
  const bool on_gpu = problem.target.is_gpu();
  if (op == graph::Op::Attention) return on_gpu ? Work::GpuAttention : Work::CpuAttention;
  if (op == graph::Op::Linear || op == graph::Op::Conv) return on_gpu ? Work::GpuProduct : Work::CpuProduct;
  return Work::Streaming;
}

bool suits(const Problem& problem, const Streaming& /*schedule*/) { return work_of(problem) == Work::Streaming; }
bool suits(const Problem& problem, const Matmul& /*schedule*/) { return work_of(problem) == Work::CpuProduct; }
bool suits(const Problem& problem, const Attention& /*schedule*/) { return work_of(problem) == Work::CpuAttention; }

bool suits(const Problem& problem, const Strassen& /*schedule*/) {
  return work_of(problem) == Work::CpuProduct && cpu::suits_strassen(problem.graph, *problem.fusion.anchor);
}

bool suits(const Problem& problem, const Winograd& schedule) {
  return work_of(problem) == Work::CpuProduct && cpu::suits_winograd(problem.graph, *problem.fusion.anchor) &&
         schedule.tile % 2 == 0;
}

bool suits(const Problem& problem, const TiledMatmul& schedule) {
  return work_of(problem) == Work::GpuProduct && (schedule.splits == 1 || problem.factor() == Factor::None) &&
         gpu::tile_of(problem, schedule).sums_in_thread() <= kMostSums && gpu::fits(problem, schedule);
}

bool suits(const Problem& problem, const FlashAttention& schedule) {
  if (work_of(problem) != Work::GpuAttention) return false;
  const auto [scores, results, depth] = gpu::AttentionTiles(problem, schedule);
  const int across = schedule.tiling.across;
  return (scores.atom ? across == 1 : std::has_single_bit(static_cast<unsigned>(across))) &&
         scores.columns() % scores.depth_step() == 0 &&
         scores.sums_in_thread() + results.sums_in_thread() <= kMostSums && gpu::fits(problem, schedule);
}

double cost_of(const Problem& /*problem*/, const Streaming& /*schedule*/) { return 1; }
double cost_of(const Problem& problem, const Matmul& schedule) { return cpu::matmul_cost(problem, schedule); }
double cost_of(const Problem& problem, const Strassen& schedule) { return cpu::strassen_cost(problem, schedule); }
double cost_of(const Problem& problem, const Winograd& schedule) { return cpu::winograd_cost(problem, schedule); }
double cost_of(const Problem& problem, const Attention& schedule) { return cpu::attention_cost(problem, schedule); }
double cost_of(const Problem& problem, const TiledMatmul& schedule) { return gpu::matmul_cost(problem, schedule); }
double cost_of(const Problem& problem, const FlashAttention& schedule) {
  return gpu::attention_cost(problem, schedule);
}

std::vector<int64_t> steps_from(int64_t value) {
  if (value > 16) return {value / 2, value * 3 / 4, value * 3 / 2, value * 2};
  return {value / 2, value - 2, value - 1, value + 1, value + 2, value * 2};
}

}  // namespace

bool is_legal(const Problem& problem, const Schedule& schedule) {
  const auto in_bounds = [](const Parameter& parameter) {
    return parameter.value >= 1 && parameter.value <= parameter.most;
  };
  return std::ranges::all_of(parameters_of(schedule), in_bounds) &&
         std::visit([&](const auto& kind) { return suits(problem, kind); }, schedule);
}

double estimated_cost(const Problem& problem, const Schedule& schedule) {
  return std::visit([&](const auto& kind) { return cost_of(problem, kind); }, schedule);
}

std::vector<Schedule> neighbours(const Problem& problem, const Schedule& schedule) {
  const std::vector<Parameter> parameters = parameters_of(schedule);
  std::vector<Schedule> found;
  for (size_t index = 0; index < parameters.size(); ++index) {
    const int64_t value = parameters[index].value;
    for (const int64_t other : steps_from(value)) found.push_back(with_parameter(schedule, index, other));
    // These keep a tile's size while they change its shape.
    const Schedule doubled = with_parameter(schedule, index, 2 * value);
    for (size_t halved = 0; halved < parameters.size(); ++halved) {
      if (halved != index) found.push_back(with_parameter(doubled, halved, parameters[halved].value / 2));
    }
  }
  // The same blocks in the other template.
  if (const auto* plain = std::get_if<Matmul>(&schedule)) {
    found.emplace_back(cpu::with_the_blocks_of(*plain));
  } else if (const auto* fast = std::get_if<Strassen>(&schedule)) {
    found.emplace_back(Matmul{fast->rows, fast->depth, 2 * fast->row_tiles, fast->panels});
  }
  std::erase_if(found, [&](const Schedule& other) { return !is_legal(problem, other); });
  return found;
}

}  // namespace sfumato::schedule
