#include "selftest/cases.h"

#include <cmath>
#include <cstring>
#include <utility>

#include "base/hash.h"
#include "graph/builder.h"

namespace sfumato::selftest {
namespace {

using graph::NodeId;

constexpr float kEpsilon = 1e-5F;

/// A graph builder that makes up the tensors that it needs.
class Network : public graph::Builder {
 public:
  Network(const std::string& name, MadeUpTensors& tensors) : Builder(name), name_(name), tensors_(tensors) {}

  NodeId given(Shape shape) {
    const std::string name = fresh("input");
    tensors_.declare(name, {shape.elements()});
    return input(name, shape, Rate::Step);
  }
  NodeId table(int64_t rows, int64_t width) { return made_up("table", {rows, width}, {1, 1, rows, width}); }
  NodeId convolved(NodeId x, int64_t outputs, int64_t size, int64_t stride = 1) {
    const int64_t inputs = shape(x).channels;
    const Dims dims = size == 1 ? Dims{outputs, inputs} : Dims{outputs, inputs, size, size};
    x = conv(x, made_up(size == 1 ? "linear" : "conv", dims, {outputs, size, size, inputs}), stride);
    return add(x, vector("bias", x));
  }
  NodeId projected(NodeId x, int64_t outputs) { return convolved(x, outputs, 1); }
  NodeId layer_normed(NodeId x) {
    const NodeId scale = vector("layer_norm", x);
    return layer_norm(x, scale, vector("shift", x), kEpsilon);
  }
  NodeId group_normed(NodeId x) {
    const NodeId scale = vector("group_norm", x);
    return group_norm(x, scale, vector("shift", x), 8, kEpsilon);
  }
  NodeId attended(NodeId x, int64_t heads, bool causal = false) {
    const NodeId q = projected(x, shape(x).channels);
    const NodeId k = projected(x, shape(x).channels);
    return attention(q, k, projected(x, shape(x).channels), heads, causal);
  }

  graph::Graph ending_in(NodeId result) && {
    output("result", result);
    return std::move(*this).finish();
  }

 private:
  std::string fresh(std::string_view kind) { return name_ + "." + std::string(kind) + std::to_string(count_++); }
  NodeId vector(std::string_view kind, NodeId like) {
    return made_up(kind, {shape(like).channels}, {.channels = shape(like).channels});
  }
  NodeId made_up(std::string_view kind, Dims dims, Shape as) {
    const std::string name = fresh(kind) + ".weight";
    tensors_.declare(name, std::move(dims));
    return weight(name, as, DType::F32);
  }

  std::string name_;
  MadeUpTensors& tensors_;
  int count_ = 0;
};

graph::Graph text(Network n) {
  const NodeId ids = n.input("ids", {.width = 77}, Rate::Step, DType::I32);
  const NodeId x = n.layer_normed(n.gather(n.table(77, 64), ids));
  const NodeId result = n.quick_gelu(n.projected(n.attended(x, 1, /*causal=*/true), 64));
  return std::move(n).ending_in(result);
}

graph::Graph denoiser(Network n) {
  constexpr int64_t kWidth = 80;  // Two heads of 40.
  const NodeId skip = n.convolved(n.given({2, 7, 9, 4}), kWidth, 3);
  NodeId x = n.convolved(n.silu(n.group_normed(skip)), kWidth, 3, 2);
  const NodeId both = n.projected(n.add(n.attended(x, 2), x), 2 * kWidth);
  const NodeId value = n.slice(both, 0, kWidth);
  x = n.multiply(value, n.gelu(n.slice(both, kWidth, kWidth)));
  const NodeId result = n.convolved(n.concat(n.upsample(x, 7, 9), skip), 4, 3);
  return std::move(n).ending_in(result);
}

graph::Graph decoder(Network n) {
  constexpr int64_t kWidth = 128;
  const NodeId x = n.projected(n.given({1, 5, 7, 4}), kWidth);
  const NodeId result = n.convolved(n.add(n.attended(n.group_normed(x), 1), x), 32, 3);
  return std::move(n).ending_in(result);
}

}  // namespace

const TensorInfo* MadeUpTensors::find(std::string_view name) const {
  const auto found = infos_.find(name);
  return found == infos_.end() ? nullptr : &found->second;
}

void MadeUpTensors::read(std::string_view name, uint64_t byte_offset, std::span<std::byte> out) const {
  const Dims& dims = info(name).dims;
  const int64_t summed = element_count(dims) / dims[0];
  const float spread = 2 / std::sqrt(static_cast<float>(summed));
  const uint64_t seed = hash_of(name).low;
  for (size_t at = 0; at < out.size(); at += sizeof(float)) {
    const uint64_t place = seed + byte_offset + at;
    const auto drawn = static_cast<int16_t>(hash_of(std::as_bytes(std::span(&place, 1))).low);
    const float value = spread * static_cast<float>(drawn) / 0x1p15F;
    std::memcpy(&out[at], &value, sizeof value);
  }
}

Cases::Cases(const target::Target& target, Precision precision, std::optional<DType> weights, bool for_every_size) {
  const auto add = [&](graph::Graph graph, Precision narrow) {
    compilations.push_back(compiler::compile(std::move(graph), target,
                                             {.weights = weights,
                                              .precision = precision == Precision::Single ? precision : narrow,
                                              .for_every_size = for_every_size}));
  };
  add(text({"text", tensors}), Precision::Half);
  add(denoiser({"denoiser", tensors}), Precision::Half);
  add(decoder({"decoder", tensors}), Precision::HalfAfterNorms);
}

}  // namespace sfumato::selftest
