#include "onnx/expansions.h"

#include <cmath>
#include <numbers>
#include <vector>

namespace sfumato::onnx {
namespace {

/// 64 MiB of them. All at once, SD 1.5's at 1024x1024 would take 8 GiB for each image.
constexpr int64_t kMostScores = 1 << 24;

Value split_heads(Builder& b, const Value& x, const Attention& of, const Dims& order) {
  return b.transpose(b.reshape(x, {0, 0, of.heads, of.head_width}), order);
}

/// The keys and values, head by head, ready for any of the queries.
class Source {
 public:
  Source(Builder& builder, const Attention& of)
      : builder_(builder),
        dtype_(of.dtype),
        keys_(split_heads(builder, builder.cast(of.keys, of.dtype, DType::F32), of, {0, 2, 3, 1})),
        values_(split_heads(builder, of.values, of, {0, 2, 1, 3})) {}

  /// From scaled queries to their results, both [batch, heads, queries, head_width].
  Value attend(const Value& queries, const std::optional<Value>& mask = std::nullopt) const {
    Value scores = builder_.op("MatMul", {queries, keys_});
    if (mask) scores = builder_.op("Add", {scores, *mask});
    const Value shares = builder_.op("Softmax", {scores}, {{"axis", -1}});
    return builder_.op("MatMul", {builder_.cast(shares, DType::F32, dtype_), values_});
  }

 private:
  Builder& builder_;
  DType dtype_;
  Value keys_;
  Value values_;
};

Value scaled_queries(Builder& b, const Attention& of) {
  const auto scale = static_cast<float>(1 / std::sqrt(of.head_width));
  return b.op("Mul", {b.cast(of.queries, of.dtype, DType::F32), b.scalar(DType::F32, scale)});
}

Value divide_rounding_up(Builder& b, const Value& count, const Value& divisor) {
  return b.op("Div", {b.op("Sub", {b.op("Add", {count, divisor}), b.integers({1})}), divisor});
}

}  // namespace

// In the order that runtimes recognise and fuse.
Value gelu(Builder& b, const Value& x, DType dtype) {
  const Value erf = b.op("Erf", {b.op("Div", {x, b.scalar(dtype, std::numbers::sqrt2_v<float>)})});
  return b.op("Mul", {b.op("Mul", {x, b.scalar(dtype, 0.5F)}), b.op("Add", {erf, b.scalar(dtype, 1)})});
}

Value swish(Builder& b, const Value& x, DType dtype, float slope) {
  return b.op("Mul", {x, b.op("Sigmoid", {slope == 1 ? x : b.op("Mul", {x, b.scalar(dtype, slope)})})});
}

Value group_norm(Builder& b, const Value& x, DType dtype, const Value& scale, const Value& shift, int64_t groups,
                 float epsilon) {
  const auto all = [&](float value) { return b.floats(DType::F32, {groups}, std::vector(groups, value)); };
  Value y = b.reshape(b.cast(x, dtype, DType::F32), {0, groups, -1});
  y = b.op("InstanceNormalization", {y, all(1), all(0)}, {{"epsilon", epsilon}});
  y = b.op("Reshape", {y, b.op("Shape", {x})});
  return b.cast(b.op("Add", {b.op("Mul", {y, scale}), shift}), DType::F32, dtype);
}

Value repeat_channels(Builder& b, const Value& x, int64_t channels, int64_t copies) {
  if (copies == 1) return x;
  Dims sources;
  for (int64_t channel = 0; channel < channels; ++channel) sources.insert(sources.end(), copies, channel);
  return b.op("Gather", {x, b.integers(sources)}, {{"axis", -1}});
}

Value thin_channels(Builder& b, const Value& x, int64_t channels, int64_t copies) {
  if (copies == 1) return x;
  return b.op("Slice", {x, b.integers({0}), b.integers({channels * copies}), b.integers({-1}), b.integers({copies})});
}

Value causal_mask(Builder& b, const Value& tokens) {
  constexpr float kLowestHalf = -65504;
  const Value count = b.extents(tokens, 1);
  const Value square = b.op("Expand", {b.scalar(DType::F32, kLowestHalf), b.concat({count, count})});
  return b.op("Trilu", {square, b.integer(1)}, {{"upper", 1}});
}

Value attention(Builder& b, const Attention& of, const std::optional<Value>& mask) {
  const Source source(b, of);
  const Value results = source.attend(split_heads(b, scaled_queries(b, of), of, {0, 2, 1, 3}), mask);
  return b.reshape(b.transpose(results, {0, 2, 1, 3}), {0, 0, of.heads * of.head_width});
}

Value attention_in_pieces(Builder& b, const Attention& of) {
  const Value queries = b.extents(of.queries, 1);
  Value scores = b.op("Mul", {b.extents(of.keys, 0), b.extents(of.keys, 1)});
  scores = b.op("Mul", {b.op("Mul", {scores, queries}), b.integers({of.heads})});
  const Value pieces = b.op("Min", {divide_rounding_up(b, scores, b.integers({kMostScores})), queries});
  const Value in_each = divide_rounding_up(b, queries, pieces);
  const Value lacking = b.op("Sub", {b.op("Mul", {pieces, in_each}), queries});

  Value x = b.op("Pad", {scaled_queries(b, of), b.concat({b.integers({0, 0, 0, 0}), lacking, b.integers({0})})});
  x = b.op("Reshape", {x, b.concat({b.integers({0}), pieces, in_each, b.integers({of.heads, of.head_width})})});
  const Source source(b, of);
  x = b.scan(b.transpose(x, {1, 0, 3, 2, 4}), DType::F32, of.dtype, 4,
             [&](const Value& piece) { return source.attend(piece); });
  return b.first(b.reshape(b.transpose(x, {1, 0, 3, 2, 4}), {0, -1, of.heads * of.head_width}), 1, queries);
}

}  // namespace sfumato::onnx
