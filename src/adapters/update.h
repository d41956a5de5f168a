#pragma once

#include <cstdint>
#include <string_view>

#include "formats/archive.h"

namespace sfumato::adapters {

/// A tensor in an adapter's file, with its name.
using Tensor = formats::StoredTensors::value_type;

constexpr int64_t kMaxRank = 2048;

/// A matrix as an adapter stores it: whole, or as up x down, or as up x core x down, which is Tucker's form. A
/// filter's inputs and taps together are its columns, and only the core has taps where there is one.
struct Matrix {
  const Tensor* whole = nullptr;
  const Tensor* up = nullptr;
  const Tensor* core = nullptr;
  const Tensor* down = nullptr;
  bool up_is_transposed = false;

  /// Whether it has every tensor that its form needs, in shapes that can be multiplied. The rest assume so.
  bool is_complete() const;
  int64_t rows() const;
  int64_t columns() const;
  /// Zero if it is whole.
  int64_t rank() const;
};

/// What an adapter does to one tensor of a model, which is taken as a matrix with its first axis for rows.
struct Update {
  /// The change is `first` alone, or its element-wise or Kronecker product with `second`.
  enum class Form : uint8_t { Plain, Hadamard, Kronecker };

  Form form = Form::Plain;
  Matrix first;
  Matrix second;
  /// Multiplies the change. It is usually alpha / rank.
  double scale = 1;
  /// DoRA: the length that each row of the changed tensor is then given, or each input channel's columns together.
  const Tensor* magnitudes = nullptr;
  bool magnitudes_are_per_input = false;

  bool is_complete() const;
  int64_t rows() const;
  int64_t columns() const;
  /// Zero if nothing is factored.
  int64_t rank() const;
  /// "LoRA", "LoCon", "LoHa", "LoKr" or "plain delta", whether or not it has magnitudes.
  std::string_view method() const;
};

}  // namespace sfumato::adapters
