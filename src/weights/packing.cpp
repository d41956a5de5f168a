#include "weights/packing.h"

#include <algorithm>
#include <cstring>

#include "base/error.h"

namespace sfumato::weights {
namespace {

template <typename Word>
Word word_at(const std::byte* words, size_t index) {
  Word word;
  std::memcpy(&word, words + index * sizeof word, sizeof word);
  return word;
}

template <typename Word>
bool has_full_exponent(std::span<const std::byte> words, Word exponent) {
  Word highest = 0;
  for (size_t index = 0; index < words.size() / sizeof(Word); ++index) {
    highest = std::max<Word>(highest, word_at<Word>(words.data(), index) & exponent);
  }
  return highest == exponent;
}

bool all_finite(DType dtype, std::span<const std::byte> values) {
  if (dtype == DType::F32) return !has_full_exponent<uint32_t>(values, 0x7f800000);
  return !has_full_exponent<uint16_t>(values, dtype == DType::F16 ? 0x7c00 : 0x7f80);
}

[[noreturn]] void fail_not_finite(const TensorSource& source, const std::string& tensor, DType dtype, bool by_delta) {
  if (by_delta) {
    fail(Fault::Input, "{} overflows {} once its LoRAs are added. Lower their scales.", source.describe(tensor),
         name_of(dtype));
  }
  const DType stored = source.info(tensor).dtype;
  const bool narrowed = dtype == DType::F16 && size_of(stored) > 1 && stored != DType::F16;
  fail(Fault::Input, "{} holds NaN or infinity{}", source.describe(tensor),
       narrowed ? " as f16. Leave out --weights f16, and on a GPU add --precision f32; if this remains, the model is "
                  "damaged"
                : ": the model is damaged, often by a bad merge. Download it again, or use another");
}

/// Goes a few rows at a time, which compilers turn into vector shuffles.
template <typename Word>
void transpose(const std::byte* from, size_t rows, size_t columns, std::byte* to) {
  constexpr size_t kRows = 4;
  for (size_t row = 0; row < rows; row += kRows) {
    for (size_t column = 0; column < columns; ++column) {
      Word gathered[kRows];
      for (size_t i = 0; i < kRows; ++i) gathered[i] = word_at<Word>(from, (row + i) * columns + column);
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

template <typename Element>
std::span<Element> room(std::vector<Element>& memory, size_t count) {
  if (memory.size() < count) memory.resize(count);
  return {memory.data(), count};
}

WeightRecipe::Cut cut_of(const WeightRecipe& recipe) {
  return recipe.cut.value_or(WeightRecipe::Cut{.all_columns = recipe.columns});
}

}  // namespace

std::vector<Share> shares_of(const TensorSource& source, const WeightRecipe& recipe, int64_t first_row, int64_t rows) {
  const WeightRecipe::Cut cut = cut_of(recipe);
  std::vector<Share> shares;
  int64_t tensor_row = -cut.first_row;
  for (const std::string& tensor : recipe.tensors) {
    const int64_t tensor_end = tensor_row + element_count(source.info(tensor).dims) / cut.all_columns;
    const int64_t begin = std::max(first_row, tensor_row);
    const int64_t end = std::min(first_row + rows, tensor_end);
    if (begin < end)
      shares.push_back({&tensor, (begin - tensor_row) * cut.all_columns, begin - first_row, end - begin});
    tensor_row = tensor_end;
  }
  ensure(recipe.cut ? tensor_row >= recipe.rows : tensor_row == recipe.rows,
         "'{}' does not have the shape of its recipe", recipe.tensors.front());
  return shares;
}

std::span<std::byte> Packer::read_rows(const TensorSource& source, const WeightRecipe& recipe, int64_t first_row,
                                       int64_t rows, const LoadedDeltas& deltas) {
  const WeightRecipe::Cut cut = cut_of(recipe);
  const int64_t size = size_of(recipe.dtype);
  const int64_t row_bytes = cut.all_columns * size;
  const std::span<std::byte> matrix = room(rows_, rows * row_bytes);
  // A table may have bad rows that no prompt uses.
  const bool is_all_used = recipe.panel != 0 || recipe.taps != 0 || recipe.rows == 1;
  for (const Share& share : shares_of(source, recipe, first_row, rows)) {
    const std::span<std::byte> part = matrix.subspan(share.first_row * row_bytes, share.rows * row_bytes);
    const auto delta = deltas.find(*share.tensor);
    read_converted(source, share, delta == deltas.end() ? nullptr : delta->second.get(), recipe.dtype, part);
    if (!is_all_used || all_finite(recipe.dtype, part)) continue;
    read_converted(source, share, nullptr, recipe.dtype, part);
    fail_not_finite(source, *share.tensor, recipe.dtype, all_finite(recipe.dtype, part));
  }
  if (recipe.columns == cut.all_columns) return matrix;

  const int64_t kept_bytes = recipe.columns * size;
  for (int64_t row = 0; row < rows; ++row) {
    std::memmove(&matrix[row * kept_bytes], &matrix[row * row_bytes + cut.first_column * size], kept_bytes);
  }
  return matrix.first(rows * kept_bytes);
}

std::span<const std::byte> Packer::pack(const TensorSource& source, const WeightRecipe& recipe, int64_t first_row,
                                        int64_t rows, const LoadedDeltas& deltas) {
  const int64_t row_bytes = recipe.columns * size_of(recipe.dtype);
  const std::span<std::byte> matrix = read_rows(source, recipe, first_row, rows, deltas);
  if (recipe.taps > 1) {
    const std::span<std::byte> filters = room(panels_, matrix.size());
    const auto reorder = size_of(recipe.dtype) == 2 ? put_taps_first<uint16_t> : put_taps_first<uint32_t>;
    for (size_t offset = 0; offset < matrix.size(); offset += row_bytes) {
      reorder(&matrix[offset], recipe.columns / recipe.taps, recipe.taps, &filters[offset]);
    }
    return filters;
  }
  if (recipe.panel == 0) return matrix;

  std::ranges::fill(matrix.subspan(std::min(rows, recipe.rows - first_row) * row_bytes), std::byte{0});
  const std::span<std::byte> panels = room(panels_, matrix.size());
  const auto transpose_panel = size_of(recipe.dtype) == 2 ? transpose<uint16_t> : transpose<uint32_t>;
  for (size_t offset = 0; offset < matrix.size(); offset += recipe.panel * row_bytes) {
    transpose_panel(&matrix[offset], recipe.panel, recipe.columns, &panels[offset]);
  }
  return panels;
}

void Packer::read_converted(const TensorSource& source, const Share& share, const Delta* delta, DType dtype,
                            std::span<std::byte> out) {
  const DType stored = source.info(*share.tensor).dtype;
  const uint64_t offset = share.first_element * size_of(stored);
  if (stored == dtype && delta == nullptr) return source.read(*share.tensor, offset, out);
  const std::span<float> floats = room(floats_, out.size() / size_of(dtype));
  const std::span<std::byte> bytes = room(stored_, floats.size() * size_of(stored));
  source.read(*share.tensor, offset, bytes);
  decode_floats(stored, bytes, floats);
  if (delta != nullptr) delta->add_to(share.first_element, floats);
  encode_floats(dtype, floats, out);
}

}  // namespace sfumato::weights
