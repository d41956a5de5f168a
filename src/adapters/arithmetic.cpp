#include "adapters/arithmetic.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>
#include <vector>

#include "adapters/low_rank.h"
#include "base/error.h"
#include "formats/json.h"

namespace sfumato::adapters {
namespace {

using DeltaPtr = std::unique_ptr<const Delta>;

std::vector<float> values_of(const Tensor& tensor) {
  std::vector<float> values(element_count(tensor.second.info.dims));
  read_values(tensor, 0, values);
  return values;
}

std::vector<float> values_of(const Delta& delta, int64_t first, size_t count) {
  std::vector<float> values(count);
  delta.add_to(first, values);
  return values;
}

void add_scaled(std::span<const float> from, float scale, float* to) {
  for (size_t i = 0; i < from.size(); ++i) to[i] += scale * from[i];
}

/// It is as large as the weight, so it stays in the file.
class Whole final : public Delta {
 public:
  Whole(const Tensor& tensor, float scale) : tensor_(tensor), scale_(scale) {}

  void add_to(int64_t first, std::span<float> values) const override {
    std::vector<float> change(values.size());
    read_values(tensor_, first, change);
    add_scaled(change, scale_, values.data());
  }

 private:
  const Tensor& tensor_;
  float scale_;
};

/// The `down` that stands for a Tucker core and its `down` together: [rank][input][tap].
std::vector<float> fold_core(const Matrix& matrix, std::span<const float> down) {
  const std::vector<float> core = values_of(*matrix.core);
  const size_t inner = matrix.rank();
  const size_t inputs = down.size() / inner;
  const size_t taps = matrix.columns() / inputs;
  const size_t rank = core.size() / (inner * taps);
  std::vector<float> folded(rank * inputs * taps);
  std::vector<float> line(inputs);
  for (size_t outer = 0; outer < rank; ++outer) {
    for (size_t tap = 0; tap < taps; ++tap) {
      std::ranges::fill(line, 0.0F);
      for (size_t k = 0; k < inner; ++k) {
        add_scaled(down.subspan(k * inputs, inputs), core[(outer * inner + k) * taps + tap], line.data());
      }
      for (size_t input = 0; input < inputs; ++input) folded[(outer * inputs + input) * taps + tap] = line[input];
    }
  }
  return folded;
}

LowRankFactors factors_of(const Matrix& matrix, float scale, int64_t max_rank) {
  std::vector<float> down = values_of(*matrix.down);
  if (matrix.core != nullptr) down = fold_core(matrix, down);
  const std::vector<float> stored_up = values_of(*matrix.up);

  const size_t rows = matrix.rows();
  const size_t stored_rank = stored_up.size() / rows;
  const size_t rank = std::min<size_t>(stored_rank, max_rank);
  std::vector<float> up(rows * rank);
  for (size_t row = 0; row < rows; ++row) {
    for (size_t k = 0; k < rank; ++k) {
      up[row * rank + k] = scale * stored_up[matrix.up_is_transposed ? k * rows + row : row * stored_rank + k];
    }
  }
  down.resize(rank * matrix.columns());
  return {rank, std::move(up), std::move(down)};
}

DeltaPtr load_matrix(const Matrix& matrix, float scale, int64_t max_rank = kMaxRank) {
  if (matrix.whole != nullptr) return std::make_unique<Whole>(*matrix.whole, scale);
  LowRankFactors factors = factors_of(matrix, scale, max_rank);
  return std::make_unique<LowRank>(std::move(factors.up), factors.down, factors.rank);
}

class Hadamard final : public Delta {
 public:
  Hadamard(const Update& update, float scale)
      : first_(load_matrix(update.first, scale)), second_(load_matrix(update.second, 1)) {}

  void add_to(int64_t first, std::span<float> values) const override {
    const std::vector<float> a = values_of(*first_, first, values.size());
    const std::vector<float> b = values_of(*second_, first, values.size());
    for (size_t i = 0; i < values.size(); ++i) values[i] += a[i] * b[i];
  }

 private:
  DeltaPtr first_;
  DeltaPtr second_;
};

/// Copies of one block, each times an element of a grid.
class Kronecker final : public Delta {
 public:
  Kronecker(const Update& update, float scale) : grid_(update.first, scale), block_(update.second, 1) {}

  void add_to(int64_t first, std::span<float> values) const override {
    float* to = values.data();
    for (size_t row = first / (grid_.columns * block_.columns); to != values.data() + values.size(); ++row) {
      for (const float factor : grid_.row(row / block_.rows)) {
        add_scaled(block_.row(row % block_.rows), factor, to);
        to += block_.columns;
      }
    }
  }

 private:
  struct Stored {
    Stored(const Matrix& matrix, float scale)
        : rows(matrix.rows()),
          columns(matrix.columns()),
          values(values_of(*load_matrix(matrix, scale), 0, rows * columns)) {}
    std::span<const float> row(size_t index) const { return std::span(values).subspan(index * columns, columns); }

    size_t rows;
    size_t columns;
    std::vector<float> values;
  };

  Stored grid_;
  Stored block_;
};

/// Changes only the first columns of a wider tensor.
class Widened final : public Delta {
 public:
  Widened(DeltaPtr narrow, size_t narrow_columns, size_t columns)
      : narrow_(std::move(narrow)), narrow_columns_(narrow_columns), columns_(columns) {}

  void add_to(int64_t first, std::span<float> values) const override {
    for (size_t at = 0; at < values.size(); at += columns_) {
      narrow_->add_to((first + at) / columns_ * narrow_columns_, values.subspan(at, narrow_columns_));
    }
  }

 private:
  DeltaPtr narrow_;
  size_t narrow_columns_;
  size_t columns_;
};

/// DoRA. The changed weight gives only directions, which are then stretched to their magnitudes.
class Decomposed final : public Delta {
 public:
  Decomposed(DeltaPtr change, const Update& update, float scale, const TensorSource& model, std::string tensor)
      : change_(std::move(change)),
        model_(model),
        tensor_(std::move(tensor)),
        scale_(scale),
        columns_(update.columns()),
        magnitudes_(values_of(*update.magnitudes)) {
    if (update.magnitudes_are_per_input) measure_columns(update.rows());
  }

  void add_to(int64_t first, std::span<float> values) const override {
    std::vector<float> original(values.size());
    model_.read_floats(tensor_, first, original);
    std::vector<float> changed = original;
    change_->add_to(first, changed);

    for (size_t at = 0; at < values.size(); at += columns_) {
      const std::span<float> row = std::span(changed).subspan(at, columns_);
      if (column_stretches_.empty()) {
        double squares = 0;
        for (const double value : row) squares += value * value;
        const float stretch = stretch_of(magnitudes_[(first + at) / columns_], squares);
        for (float& value : row) value *= stretch;
      } else {
        for (size_t column = 0; column < columns_; ++column) row[column] *= column_stretches_[column];
      }
    }
    for (size_t i = 0; i < values.size(); ++i) values[i] += scale_ * (changed[i] - original[i]);
  }

 private:
  static float stretch_of(float magnitude, double squares) {
    return static_cast<float>(magnitude / (std::sqrt(squares) + std::numeric_limits<float>::epsilon()));
  }

  /// An input's length is spread over every row, so it takes a pass of its own.
  void measure_columns(int64_t rows) {
    constexpr int64_t kBlockRows = 16;
    const size_t taps = columns_ / magnitudes_.size();
    std::vector<double> squares(columns_);
    std::vector<float> changed;
    for (int64_t row = 0; row < rows; row += kBlockRows) {
      changed.resize(std::min(kBlockRows, rows - row) * columns_);
      model_.read_floats(tensor_, row * columns_, changed);
      change_->add_to(row * columns_, changed);
      for (size_t at = 0; at < changed.size(); at += columns_) {
        for (size_t column = 0; column < columns_; ++column) {
          squares[column] += double{changed[at + column]} * changed[at + column];
        }
      }
    }
    for (size_t input = 0; input < magnitudes_.size(); ++input) {
      double sum = 0;
      for (size_t tap = 0; tap < taps; ++tap) sum += squares[input * taps + tap];
      column_stretches_.insert(column_stretches_.end(), taps, stretch_of(magnitudes_[input], sum));
    }
  }

  DeltaPtr change_;
  const TensorSource& model_;
  std::string tensor_;
  float scale_;
  size_t columns_;
  std::vector<float> magnitudes_;
  /// Empty if the magnitudes are the rows'.
  std::vector<float> column_stretches_;
};

DeltaPtr load_change(const Update& update, double strength, int64_t max_rank) {
  const auto scale = static_cast<float>(strength * update.scale);
  if (update.form == Update::Form::Hadamard) return std::make_unique<Hadamard>(update, scale);
  if (update.form == Update::Form::Kronecker) return std::make_unique<Kronecker>(update, scale);
  return load_matrix(update.first, scale, max_rank);
}

}  // namespace

void read_values(const Tensor& tensor, int64_t first, std::span<float> out) {
  const auto& [name, stored] = tensor;
  const DType dtype = stored.info.dtype;
  std::vector<std::byte> bytes(out.size() * size_of(dtype));
  stored.file->read(stored.offset + first * size_of(dtype), bytes);
  decode_floats(dtype, bytes, out);
  // Counting, unlike searching, is done in vectors.
  if (std::ranges::count_if(out, [](float value) { return std::isfinite(value); }) == std::ssize(out)) return;
  fail(Fault::Input,
       "{}: tensor {} holds NaN or infinity, so its training diverged or it is damaged. Use another LoRA.",
       stored.file->name(), formats::json_string(name));
}

int64_t rank_as_product(const Update& update, const Strength& strength) {
  if (update.form != Update::Form::Plain || update.first.whole != nullptr || update.magnitudes != nullptr) return 0;
  return std::min(element_count(update.first.up->second.info.dims) / update.rows(), strength.max_rank);
}

LowRankFactors load_factors(const Update& update, const Strength& strength) {
  return factors_of(update.first, static_cast<float>(strength.scale * update.scale), strength.max_rank);
}

std::unique_ptr<const Delta> load_delta(const Update& update, const Strength& strength, const TensorSource& model,
                                        const std::string& tensor) {
  if (update.magnitudes != nullptr) {
    return std::make_unique<Decomposed>(load_change(update, 1, strength.max_rank), update,
                                        static_cast<float>(strength.scale), model, tensor);
  }
  DeltaPtr change = load_change(update, strength.scale, strength.max_rank);
  const int64_t columns = element_count(model.info(tensor).dims) / update.rows();
  if (columns == update.columns()) return change;
  return std::make_unique<Widened>(std::move(change), update.columns(), columns);
}

}  // namespace sfumato::adapters
