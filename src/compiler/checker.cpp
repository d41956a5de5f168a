#include "compiler/checker.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <random>
#include <set>

#include "graph/interpreter.h"

namespace sfumato::compiler {
namespace {

std::vector<float> read_back(const runtime::Executor& executor, const runtime::Placement& tensor,
                             const graph::Node& node) {
  std::vector<float> values(node.shape.elements());
  std::vector<std::byte> stored(node.dtype == DType::F32 ? 0 : values.size() * size_of(node.dtype));
  executor.download(tensor, stored.empty() ? std::as_writable_bytes(std::span(values)) : stored);
  executor.device().wait();
  if (!stored.empty()) decode_floats(node.dtype, stored, values);
  return values;
}

/// The corners of each band, where edges go wrong, and a few pixels from anywhere.
std::set<int64_t> sample_pixels(const graph::Node& node, const runtime::Placement& tensor, size_t seed) {
  constexpr int kRandomPixels = 6;
  const Shape& shape = node.shape;
  const uint64_t pixel_bytes = shape.channels * size_of(node.dtype);
  std::set<int64_t> pixels;
  for (const runtime::Location& location : tensor) {
    const auto first = static_cast<int64_t>(location.band.first / pixel_bytes);
    const auto end = static_cast<int64_t>(first + location.band.bytes / pixel_bytes);
    pixels.insert({first, first + shape.width - 1, end - shape.width, end - 1});
  }
  std::mt19937_64 random(seed);
  for (int drawn = 0; drawn < kRandomPixels; ++drawn) pixels.insert(static_cast<int64_t>(random() % shape.pixels()));
  return pixels;
}

/// Rounding to 8 or 16 bits, of the result or of the factors, is no fault. Errors are measured against a typical value,
/// so each allows for a result some tens of times as large.
double tolerance_of(const graph::Graph& graph, const graph::Fusion& fusion) {
  const auto rounds_to = [&](DType dtype) {
    return graph[fusion.root].dtype == dtype || (fusion.anchor && graph[*fusion.anchor].attributes.factors == dtype);
  };
  if (rounds_to(DType::BF16) || rounds_to(DType::I8)) return 0.15;
  return rounds_to(DType::F16) ? 0.02 : Checker::kTolerance;
}

}  // namespace

void Checker::after_operation(const runtime::Executor& executor, size_t operation) {
  const graph::Fusion& fusion = compilation_.fusions[operation];
  const runtime::Operation& ran = compilation_.program.operations[operation];
  const auto value_of = [&](graph::NodeId id) {
    const size_t index = std::ranges::find(fusion.operands, id) - fusion.operands.begin();
    return read_back(executor, id == fusion.root ? ran.result : ran.operands[index], compilation_.graph[id]);
  };
  check(operation, value_of, Coverage::Sample);
}

void Checker::check(size_t operation, const Values& value_of, Coverage coverage) {
  const graph::Graph& graph = compilation_.graph;
  const graph::Fusion& fusion = compilation_.fusions[operation];
  const runtime::Operation& ran = compilation_.program.operations[operation];
  // Weights come from the file instead, so that their packing is checked too.
  graph::Interpreter reference(graph, weights_);
  for (const graph::NodeId operand : fusion.operands) {
    if (graph[operand].op != graph::Op::Weight) reference.bind(operand, value_of(operand));
  }

  const Shape& shape = graph[fusion.root].shape;
  const std::vector<float> result = value_of(fusion.root);
  Mismatch worst{.operation = ran.name};
  double squares = 0;
  std::set<int64_t> pixels = sample_pixels(graph[fusion.root], ran.result, operation);
  for (int64_t pixel = 0; coverage == Coverage::Whole && pixel < shape.pixels(); ++pixel) pixels.insert(pixel);
  for (const int64_t pixel : pixels) {
    const std::span<const float> expected = reference.pixel(fusion.root, pixel);
    for (int64_t c = 0; c < shape.channels; ++c) {
      const double wanted = expected[c];
      const double actual = result[pixel * shape.channels + c];
      const double difference =
          std::isnan(wanted - actual) ? std::numeric_limits<double>::infinity() : std::abs(wanted - actual);
      squares += std::isfinite(wanted) ? wanted * wanted : 0;
      if (difference > worst.error)
        worst = {.operation = ran.name, .error = difference, .expected = wanted, .actual = actual};
    }
  }
  worst.error /= std::max(std::sqrt(squares / static_cast<double>(pixels.size() * shape.channels)), 1e-30);

  ++checked_;
  tolerance_ = std::max(tolerance_, tolerance_of(graph, fusion));
  worst_error_ = std::max(worst_error_, worst.error);
  if (worst.error <= tolerance_of(graph, fusion) || first_mismatch_) return;
  std::set<int> named;
  for (const runtime::Launch& launch : ran.launches) {
    if (!named.insert(launch.kernel).second) continue;
    worst.kernels += (worst.kernels.empty() ? "" : ", ") + compilation_.program.kernel_names[launch.kernel];
  }
  first_mismatch_ = std::move(worst);
}

}  // namespace sfumato::compiler
