#pragma once

#include <cstdint>
#include <optional>

#include "onnx/builder.h"

// What the standard has no single op for, spelt out in those that it has.
namespace sfumato::onnx {

Value gelu(Builder& builder, const Value& x, DType dtype);
/// x * sigmoid(slope * x)
Value swish(Builder& builder, const Value& x, DType dtype, float slope);

/// Of an image with channels first, in f32. The scale and shift are f32, and [channels, 1, 1].
Value group_norm(Builder& builder, const Value& x, DType dtype, const Value& scale, const Value& shift, int64_t groups,
                 float epsilon);

/// Has each of the last axis's channels so many times in a row, and undoes that. With one copy they add no op.
Value repeat_channels(Builder& builder, const Value& x, int64_t channels, int64_t copies);
Value thin_channels(Builder& builder, const Value& x, int64_t channels, int64_t copies);

/// What to add to the scores of these tokens so that none sees a later one: f32 [tokens, tokens].
Value causal_mask(Builder& builder, const Value& tokens);

struct Attention {
  /// [batch, tokens, heads * head_width]
  Value queries;
  Value keys;
  Value values;
  DType dtype = DType::F32;
  int64_t heads = 0;
  int64_t head_width = 0;
};

/// Both take scores and their softmax in f32.
Value attention(Builder& builder, const Attention& of, const std::optional<Value>& mask);
/// Takes as many queries at a time as keeps the scores within a fixed amount of memory, whatever the size and batch.
Value attention_in_pieces(Builder& builder, const Attention& of);

}  // namespace sfumato::onnx
