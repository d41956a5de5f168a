#include "onnx/weights_file.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "weights/packing.h"

namespace sfumato::onnx {
namespace {

constexpr int64_t kPieceElements = 1 << 18;

/// Where each of a transposed weight's outputs starts in its recipe's matrix.
std::vector<const std::byte*> rows_in_order(const Weight& weight, std::span<const std::byte> matrix) {
  const WeightRecipe& recipe = weight.recipe;
  const int64_t rows_of_each = recipe.rows / std::ssize(recipe.tensors);
  const int64_t run = weight.interleaving == 0 ? rows_of_each : weight.interleaving;
  const size_t row_bytes = matrix.size() / recipe.rows;
  std::vector<const std::byte*> rows;
  for (int64_t first = 0; first < rows_of_each; first += run) {
    for (int64_t start = first; start < recipe.rows; start += rows_of_each) {
      for (int64_t row = start; row < start + run; ++row) rows.push_back(&matrix[row * row_bytes]);
    }
  }
  return rows;
}

/// Goes by tiles, so that both the reads and the writes use whole cache lines.
template <size_t kSize>
void write_columns(std::span<const std::byte* const> rows, size_t columns, const formats::Sink& sink) {
  constexpr size_t kTileRows = 16;
  constexpr size_t kTileColumns = 64;
  const size_t height = rows.size();
  const std::byte* const* starts = rows.data();
  std::vector<std::byte> strip(kTileColumns * height * kSize);
  std::byte* out = strip.data();
  for (size_t left = 0; left < columns; left += kTileColumns) {
    const size_t width = std::min(kTileColumns, columns - left);
    for (size_t top = 0; top < height; top += kTileRows) {
      const size_t bottom = std::min(top + kTileRows, height);
      for (size_t column = 0; column < width; ++column) {
        for (size_t row = top; row < bottom; ++row) {
          std::memcpy(out + (column * height + row) * kSize, starts[row] + (left + column) * kSize, kSize);
        }
      }
    }
    sink({out, width * height * kSize});
  }
}

void write_weight(const Weight& weight, const TensorSource& tensors, weights::Packer& packer,
                  const formats::Sink& sink) {
  const WeightRecipe& recipe = weight.recipe;
  if (weight.is_transposed) {
    const auto write = size_of(recipe.dtype) == 2 ? write_columns<2> : write_columns<4>;
    return write(rows_in_order(weight, packer.pack(tensors, recipe, 0, recipe.rows)), recipe.columns, sink);
  }
  const int64_t at_once = ceil_div(kPieceElements, recipe.columns);
  for (int64_t first = 0; first < recipe.rows; first += at_once) {
    sink(packer.pack(tensors, recipe, first, std::min(at_once, recipe.rows - first)));
  }
}

}  // namespace

void write_weights(const Model& model, const TensorSource& tensors, const formats::Sink& sink) {
  weights::Packer packer;
  uint64_t written = 0;
  for (const Weight& weight : model.weights) {
    if (written < weight.offset) sink(std::vector<std::byte>(weight.offset - written));
    write_weight(weight, tensors, packer, sink);
    written = weight.offset + weight.recipe.bytes();
  }
}

}  // namespace sfumato::onnx
