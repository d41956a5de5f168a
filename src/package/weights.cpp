#include "package/weights.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/error.h"

namespace sfumato::package {
namespace {

/// Vectors are always held as f32.
bool is_vector(const TensorInfo& info) { return info.dims.size() < 2; }

void copy_tensor(const TensorSource& source, const std::string& name, DType to, const formats::Sink& sink) {
  constexpr int64_t kPiece = 1 << 20;
  const TensorInfo& info = source.info(name);
  const int64_t elements = element_count(info.dims);
  std::vector<std::byte> bytes;
  std::vector<float> values;
  for (int64_t first = 0; first < elements; first += kPiece) {
    const int64_t count = std::min(kPiece, elements - first);
    bytes.resize(count * size_of(info.dtype));
    source.read(name, first * size_of(info.dtype), bytes);
    if (to != info.dtype) {
      values.resize(count);
      decode_floats(info.dtype, bytes, values);
      bytes.resize(count * size_of(to));
      encode_floats(to, values, bytes);
      decode_floats(to, bytes, values);
      if (!std::ranges::all_of(values, [](float value) { return std::isfinite(value); })) {
        fail(Fault::Input, "{} is not finite as {}. Use --weights f32, or download the model again.",
             source.describe(name), name_of(to));
      }
    }
    sink(bytes);
  }
}

}  // namespace

std::optional<DType> sole_weight_type(const checkpoint::Checkpoint& model) {
  std::set<DType> types;
  for (const std::string& name : model.tensors->names()) {
    const TensorInfo& info = model.tensors->info(name);
    if (is_vector(info)) continue;
    types.insert(size_of(info.dtype) == 1 ? DType::F16 : (info.dtype == DType::F64 ? DType::F32 : info.dtype));
  }
  return types.size() == 1 ? std::optional(*types.begin()) : std::nullopt;
}

void write_weights(const checkpoint::Checkpoint& model, DType held, const formats::Sink& sink) {
  std::vector<formats::TensorToWrite> tensors;
  for (const std::string& name : model.tensors->names()) {
    TensorInfo info = model.tensors->info(name);
    if (!is_vector(info) && size_of(held) < size_of(info.dtype)) info.dtype = held;
    tensors.push_back({name, info, [&model, name, to = info.dtype](const formats::Sink& out) {
                         copy_tensor(*model.tensors, name, to, out);
                       }});
  }
  formats::write_safetensors(tensors, {}, sink);
}

}  // namespace sfumato::package
