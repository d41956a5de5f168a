#include "adapters/update.h"

#include <algorithm>

namespace sfumato::adapters {
namespace {

int64_t rows_of(const Tensor* tensor) { return tensor->second.info.dims[0]; }
int64_t columns_of(const Tensor* tensor) { return element_count(tensor->second.info.dims) / rows_of(tensor); }

bool holds_floats(const Tensor* tensor, size_t least_axes) {
  if (tensor == nullptr) return false;
  const TensorInfo& info = tensor->second.info;
  // No weight of a model is near this size, and the product of two such sizes cannot overflow.
  constexpr int64_t kMaxValues = int64_t{1} << 28;
  const uint64_t values = formats::byte_count(info) / size_of(info.dtype);
  return is_float(info.dtype) && info.dims.size() >= least_axes && values > 0 && values <= kMaxValues;
}

int64_t taps_of(const Tensor* core) { return columns_of(core) / core->second.info.dims[1]; }

}  // namespace

bool Matrix::is_complete() const {
  if (whole != nullptr) return holds_floats(whole, 1) && up == nullptr && core == nullptr && down == nullptr;
  if (!holds_floats(up, 2) || !holds_floats(down, 2)) return false;
  const int64_t up_rank = up_is_transposed ? rows_of(up) : columns_of(up);
  if (std::max(up_rank, rank()) > kMaxRank) return false;
  if (core == nullptr) return up_rank == rank();
  constexpr int64_t kTaps = 9;
  return holds_floats(core, 2) && rows_of(core) == up_rank && core->second.info.dims[1] == rank() &&
         taps_of(core) <= kTaps;
}

int64_t Matrix::rows() const {
  if (whole != nullptr) return rows_of(whole);
  return up_is_transposed ? columns_of(up) : rows_of(up);
}

int64_t Matrix::columns() const {
  if (whole != nullptr) return columns_of(whole);
  return columns_of(down) * (core != nullptr ? taps_of(core) : 1);
}

int64_t Matrix::rank() const { return whole != nullptr ? 0 : rows_of(down); }

bool Update::is_complete() const {
  if (!first.is_complete() || (magnitudes != nullptr && !holds_floats(magnitudes, 1))) return false;
  if (form == Form::Plain) return true;
  if (!second.is_complete()) return false;
  return form == Form::Kronecker || (first.rows() == second.rows() && first.columns() == second.columns());
}

int64_t Update::rows() const { return first.rows() * (form == Form::Kronecker ? second.rows() : 1); }

int64_t Update::columns() const { return first.columns() * (form == Form::Kronecker ? second.columns() : 1); }

int64_t Update::rank() const { return form == Form::Kronecker && second.rank() > 0 ? second.rank() : first.rank(); }

std::string_view Update::method() const {
  if (form != Form::Plain) return form == Form::Hadamard ? "LoHa" : "LoKr";
  if (first.whole != nullptr) return "plain delta";
  return columns() > first.down->second.info.dims[1] ? "LoCon" : "LoRA";
}

}  // namespace sfumato::adapters
