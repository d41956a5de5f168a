#include "weights/packing.h"

#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "weights/layout.h"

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
    fail(Fault::Input, "{} overflows {} once its LoRAs are added. Lower their scales.",
         source.find(tensor) != nullptr ? source.describe(tensor) : source.TensorSource::describe(tensor),
         name_of(dtype));
  }
  const DType stored = source.info(tensor).dtype;
  const bool narrowed = dtype == DType::F16 && size_of(stored) > 1 && stored != DType::F16;
  fail(Fault::Input, "{} holds NaN or infinity{}", source.describe(tensor),
       narrowed ? " as f16. Leave out --weights f16, and on a GPU add --precision f32; if this remains, the model is "
                  "damaged"
                : ": the model is damaged, often by a bad merge. Download it again, or use another");
}

template <typename Element>
std::span<Element> room(std::vector<Element>& memory, size_t count) {
  if (memory.size() < count) memory.resize(count);
  return {memory.data(), count};
}

WeightRecipe::Cut cut_of(const WeightRecipe& recipe) {
  return recipe.cut.value_or(WeightRecipe::Cut{.all_columns = recipe.columns});
}

/// `read` takes a share and its delta, and returns whether all that it made is finite.
void read_shares(const TensorSource& source, const WeightRecipe& recipe, std::span<const Share> shares,
                 const LoadedDeltas& deltas, const auto& read) {
  // A table may have bad rows that no prompt uses.
  const bool is_all_used = recipe.panel != 0 || recipe.taps != 0 || recipe.rows == 1;
  for (const Share& share : shares) {
    const auto delta = deltas.find(*share.tensor);
    if (read(share, delta == deltas.end() ? nullptr : delta->second.get()) || !is_all_used) continue;
    fail_not_finite(source, *share.tensor, recipe.dtype, read(share, nullptr));
  }
}

/// Keeps the recipe's columns of a matrix of whole rows, and zeroes the rows that only fill its last panel.
template <typename Element>
std::span<Element> trimmed(std::span<Element> matrix, const WeightRecipe& recipe, std::span<const Share> shares,
                           int64_t rows) {
  const WeightRecipe::Cut cut = cut_of(recipe);
  const int64_t width = std::ssize(matrix) / rows;
  const int64_t filled = recipe.panel == 0 ? rows : shares.back().first_row + shares.back().rows;
  std::ranges::fill(matrix.subspan(filled * width), Element{});
  if (recipe.columns == cut.all_columns) return matrix;

  const int64_t first = width * cut.first_column / cut.all_columns;
  const int64_t kept = width * recipe.columns / cut.all_columns;
  for (int64_t row = 0; row < rows; ++row) {
    std::memmove(&matrix[row * kept], &matrix[row * width + first], kept * sizeof(Element));
  }
  return matrix.first(rows * kept);
}

}  // namespace

std::vector<Share> shares_of(const TensorSource& source, const WeightRecipe& recipe, int64_t first_row, int64_t rows) {
  const WeightRecipe::Cut cut = cut_of(recipe);
  if (recipe.factor != Factor::None) {
    const int64_t own_rows = std::min(rows, recipe.rows - first_row);
    return {{&recipe.tensors.front(), (cut.first_row + first_row) * cut.all_columns, 0, own_rows}};
  }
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

std::span<const std::byte> Packer::pack(const TensorSource& source, const WeightRecipe& recipe, int64_t first_row,
                                        int64_t rows, const LoadedDeltas& deltas) {
  const std::vector<Share> shares = shares_of(source, recipe, first_row, rows);
  if (!is_quantised(recipe.dtype)) {
    return in_order(recipe, size_of(recipe.dtype), read_numbers(source, recipe, shares, rows, deltas));
  }
  Codes blocks = read_blocks(source, recipe, shares, rows, deltas);
  const std::span<std::byte> codes = in_order(recipe, 1, std::as_writable_bytes(blocks.codes));
  blocks.codes = {reinterpret_cast<int8_t*>(codes.data()), codes.size()};
  const std::span<std::byte> packed = room(rows_, recipe.bytes_of_rows(rows));
  lay_out_blocks(recipe, blocks, packed);
  return packed;
}

std::span<std::byte> Packer::in_order(const WeightRecipe& recipe, int size, std::span<std::byte> matrix) {
  if (!is_reordered(recipe)) return matrix;
  const std::span<std::byte> reordered = room(reordered_, matrix.size());
  reorder(recipe, size, matrix, reordered);
  return reordered;
}

std::span<std::byte> Packer::read_numbers(const TensorSource& source, const WeightRecipe& recipe,
                                          std::span<const Share> shares, int64_t rows, const LoadedDeltas& deltas) {
  const int64_t row_bytes = cut_of(recipe).all_columns * size_of(recipe.dtype);
  const std::span<std::byte> matrix = room(rows_, rows * row_bytes);
  read_shares(source, recipe, shares, deltas, [&](const Share& share, const Delta* delta) {
    const std::span<std::byte> part = matrix.subspan(share.first_row * row_bytes, share.rows * row_bytes);
    const TensorInfo* info = source.find(*share.tensor);
    if (delta == nullptr && info != nullptr && info->dtype == recipe.dtype) {
      source.read(*share.tensor, share.first_element * size_of(recipe.dtype), part);
    } else {
      encode_floats(recipe.dtype, read_floats(source, share, delta, part.size() / size_of(recipe.dtype)), part);
    }
    return all_finite(recipe.dtype, part);
  });
  return trimmed(matrix, recipe, shares, rows);
}

Codes Packer::read_blocks(const TensorSource& source, const WeightRecipe& recipe, std::span<const Share> shares,
                          int64_t rows, const LoadedDeltas& deltas) {
  const int64_t columns = cut_of(recipe).all_columns;
  const Codes matrix{room(codes_, rows * columns), room(scales_, rows * columns / kBlockSize)};
  read_shares(source, recipe, shares, deltas, [&](const Share& share, const Delta* delta) {
    const int64_t first = share.first_row * columns;
    const int64_t count = share.rows * columns;
    const Codes part{matrix.codes.subspan(first, count), matrix.scales.subspan(first / kBlockSize, count / kBlockSize)};
    if (delta == nullptr && stored_type(source.info(*share.tensor)) == recipe.dtype) {
      const std::span<std::byte> stored = room(stored_, quantised_bytes(recipe.dtype, count));
      if (source.read_blocks(*share.tensor, quantised_bytes(recipe.dtype, share.first_element), stored)) {
        return split_blocks(recipe.dtype, stored, part);
      }
    }
    return quantise(recipe.dtype, read_floats(source, share, delta, count), part);
  });
  return {trimmed(matrix.codes, recipe, shares, rows), trimmed(matrix.scales, recipe, shares, rows)};
}

std::span<float> Packer::read_floats(const TensorSource& source, const Share& share, const Delta* delta, size_t count) {
  const std::span<float> floats = room(floats_, count);
  if (const TensorInfo* info = source.find(*share.tensor)) {
    const std::span<std::byte> bytes = room(stored_, count * size_of(info->dtype));
    source.read(*share.tensor, share.first_element * size_of(info->dtype), bytes);
    decode_floats(info->dtype, bytes, floats);
  } else {
    std::ranges::fill(floats, 0.0F);
  }
  if (delta != nullptr) delta->add_to(share.first_element, floats);
  return floats;
}

}  // namespace sfumato::weights
