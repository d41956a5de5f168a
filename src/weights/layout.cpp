#include "weights/layout.h"

#include <algorithm>
#include <cstring>

namespace sfumato::weights {
namespace {

/// Goes a few rows at a time, which compilers turn into vector shuffles.
template <typename Word>
void transpose(const std::byte* from, size_t rows, size_t columns, std::byte* to) {
  constexpr size_t kRows = 4;
  for (size_t row = 0; row < rows; row += kRows) {
    for (size_t column = 0; column < columns; ++column) {
      Word gathered[kRows];
      for (size_t i = 0; i < kRows; ++i) {
        std::memcpy(&gathered[i], from + ((row + i) * columns + column) * sizeof(Word), sizeof(Word));
      }
      std::memcpy(to + (column * rows + row) * sizeof(Word), gathered, sizeof gathered);
    }
  }
}

template <typename Word>
void put_taps_first(const std::byte* from, size_t inputs, size_t taps, std::byte* to) {
  for (size_t tap = 0; tap < taps; ++tap) {
    for (size_t input = 0; input < inputs; ++input) {
      std::memcpy(to + (tap * inputs + input) * sizeof(Word), from + (input * taps + tap) * sizeof(Word), sizeof(Word));
    }
  }
}

template <typename Word>
void reorder_words(const WeightRecipe& recipe, std::span<const std::byte> rows, std::span<std::byte> out) {
  const size_t step = std::max<int64_t>(recipe.panel, 1) * recipe.columns * sizeof(Word);
  for (size_t offset = 0; offset < rows.size(); offset += step) {
    if (recipe.panel != 0) {
      transpose<Word>(&rows[offset], recipe.panel, recipe.columns, &out[offset]);
    } else {
      put_taps_first<Word>(&rows[offset], recipe.columns / recipe.taps, recipe.taps, &out[offset]);
    }
  }
}

void pair_nibbles(const int8_t* __restrict codes, size_t pairs, std::byte* __restrict out) {
  for (size_t pair = 0; pair < pairs; ++pair) {
    out[pair] = static_cast<std::byte>((codes[2 * pair] & 15) | (codes[2 * pair + 1] & 15) << 4);
  }
}

}  // namespace

void reorder(const WeightRecipe& recipe, int size, std::span<const std::byte> rows, std::span<std::byte> out) {
  if (size == 1) return reorder_words<uint8_t>(recipe, rows, out);
  (size == 2 ? reorder_words<uint16_t> : reorder_words<uint32_t>)(recipe, rows, out);
}

void lay_out_blocks(const WeightRecipe& recipe, const Codes& rows, std::span<std::byte> out) {
  const int64_t together = std::max<int64_t>(recipe.panel, 1);
  const size_t numbers = together * recipe.columns;
  const size_t code_bytes = numbers * code_bits(recipe.dtype) / 8;
  const size_t unit_bytes = recipe.bytes_of_rows(together);
  for (size_t unit = 0; unit < out.size() / unit_bytes; ++unit) {
    const std::span<std::byte> to = out.subspan(unit * unit_bytes, unit_bytes);
    if (recipe.dtype == DType::Q8) {
      std::memcpy(to.data(), &rows.codes[unit * numbers], code_bytes);
    } else {
      pair_nibbles(&rows.codes[unit * numbers], code_bytes, to.data());
    }
    const auto scales = std::as_bytes(rows.scales.subspan(unit * numbers / kBlockSize, numbers / kBlockSize));
    if (recipe.panel != 0) {
      transpose<uint16_t>(scales.data(), recipe.panel, recipe.columns / kBlockSize, &to[code_bytes]);
    } else {
      std::ranges::copy(scales, &to[code_bytes]);
    }
    std::ranges::fill(to.subspan(code_bytes + scales.size()), std::byte{0});
  }
}

}  // namespace sfumato::weights
