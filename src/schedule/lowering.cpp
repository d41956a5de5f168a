#include "schedule/lowering.h"

#include "base/error.h"
#include "schedule/cpu/attention.h"
#include "schedule/cpu/elementwise.h"
#include "schedule/cpu/matmul.h"
#include "schedule/cpu/norms.h"
#include "schedule/cpu/strassen.h"
#include "schedule/cpu/winograd.h"
#include "schedule/gpu/attention.h"
#include "schedule/gpu/elementwise.h"
#include "schedule/gpu/matmul.h"
#include "schedule/gpu/norms.h"

namespace sfumato::schedule {

using graph::Op;

namespace {

std::optional<Lowering> lower_for_cpu(const Problem& problem, const Schedule& schedule) {
  if (!problem.fusion.anchor) return cpu::lower_elementwise(problem);
  const auto* matmul = std::get_if<Matmul>(&schedule);
  const auto* strassen = std::get_if<Strassen>(&schedule);
  const auto* winograd = std::get_if<Winograd>(&schedule);
  const auto* attention = std::get_if<Attention>(&schedule);
  switch (problem.anchor().op) {
    case Op::Gather: return cpu::lower_elementwise(problem);
    case Op::LayerNorm: return cpu::lower_layer_norm(problem);
    case Op::RowMoments: return cpu::lower_row_moments(problem);
    case Op::GroupAffine: return cpu::lower_group_affine(problem);
    case Op::Attention:
      if (attention) return cpu::lower_attention(problem, *attention);
      break;
    case Op::Linear:
    case Op::Conv:
      if (matmul) return cpu::lower_matmul(problem, *matmul);
      if (strassen && cpu::suits_strassen(problem.graph, *problem.fusion.anchor)) {
        return cpu::lower_strassen(problem, *strassen);
      }
      if (winograd && cpu::suits_winograd(problem.graph, *problem.fusion.anchor)) {
        return cpu::lower_winograd(problem, *winograd);
      }
      break;
    default: break;
  }
  return std::nullopt;
}

std::optional<Lowering> lower_for_gpu(const Problem& problem, const Schedule& schedule) {
  if (!problem.fusion.anchor) return gpu::lower_elementwise(problem);
  switch (problem.anchor().op) {
    case Op::Gather: return gpu::lower_elementwise(problem);
    case Op::LayerNorm: return gpu::lower_layer_norm(problem);
    case Op::RowMoments: return gpu::lower_row_moments(problem);
    case Op::GroupAffine: return gpu::lower_group_affine(problem);
    case Op::Attention:
      if (const auto* flash = std::get_if<FlashAttention>(&schedule)) return gpu::lower_attention(problem, *flash);
      break;
    case Op::Linear:
    case Op::Conv:
      if (const auto* tiled = std::get_if<TiledMatmul>(&schedule)) return gpu::lower_matmul(problem, *tiled);
      break;
    default: break;
  }
  return std::nullopt;
}

}  // namespace

Lowering lower(const Problem& problem, const Schedule& schedule) {
  std::optional<Lowering> lowering = (problem.target.is_gpu() ? lower_for_gpu : lower_for_cpu)(problem, schedule);
  if (lowering) return std::move(*lowering);
  fail(Fault::Internal, "the {} in '{}' cannot run as '{}'", name_of(problem.anchor().op), problem.anchor().name,
       to_string(schedule));
}

}  // namespace sfumato::schedule
