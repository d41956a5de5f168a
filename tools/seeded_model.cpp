#include "seeded_model.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/error.h"
#include "base/hash.h"
#include "os/file.h"
#include "seeded_architecture.h"
#include "seeded_networks.h"

namespace sfumato::seeded {
namespace {

using formats::Sink;
using formats::TensorToWrite;
using Storage = Weight::Storage;

/// A weight's values, nearly normal, as a function of their index. Integer arithmetic and one multiplication leave
/// nothing to a platform's libm or to fused multiply-adds.
class Values {
 public:
  Values(const Weight& weight, uint64_t seed)
      : key_(hash_of(fmt::format("{} {} {}", seed, weight.part, weight.name)).low),
        unit_(weight.deviation / kSumDeviation),
        shift_(static_cast<int32_t>(weight.mean / unit_) - kSumMean) {}

  uint16_t half_at(uint64_t index) const {
    uint64_t bits = key_ + index * 0x9e3779b97f4a7c15;  // SplitMix64.
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    bits ^= bits >> 31;
    const auto sum =
        static_cast<int32_t>((bits & 0xffff) + (bits >> 16 & 0xffff) + (bits >> 32 & 0xffff) + (bits >> 48));
    return float_to_half(static_cast<float>(sum + shift_) * unit_);
  }

 private:
  // Of the sum of four uniform 16-bit numbers.
  static constexpr int32_t kSumMean = 2 * 0xffff;
  static constexpr float kSumDeviation = 37837.2F;

  uint64_t key_;
  float unit_;
  int32_t shift_;
};

void emit(std::span<const uint16_t> halves, DType dtype, const Sink& sink) {
  if (dtype == DType::F16) return sink(std::as_bytes(halves));
  std::vector<float> values(halves.size());
  std::vector<std::byte> stored(halves.size() * size_of(dtype));
  decode_floats(DType::F16, std::as_bytes(halves), values);
  encode_floats(dtype, values, stored);
  sink(stored);
}

void produce(const Weight& weight, const Options& options, bool transposed, const Sink& sink) {
  constexpr int64_t kPiece = 1 << 18;
  const Values values(weight, options.seed);
  const int64_t count = element_count(weight.dims);
  std::vector<uint16_t> halves;
  for (int64_t first = 0; first < count; first += kPiece) {
    halves.resize(std::min(kPiece, count - first));
    for (int64_t i = first; uint16_t& half : halves) {
      half = values.half_at(transposed ? i % weight.dims[0] * weight.dims[1] + i / weight.dims[0] : i);
      ++i;
    }
    emit(halves, options.dtype, sink);
  }
}

/// One tensor of a single file, from the weights that it holds.
TensorToWrite original_tensor(std::vector<Weight> parts, const Options& options) {
  const Storage storage = parts[0].storage;
  TensorToWrite tensor{parts[0].original_name, {options.dtype, parts[0].dims}};
  Dims& dims = tensor.info.dims;
  if (storage == Storage::AsFilter) dims.insert(dims.end(), {1, 1});
  if (storage == Storage::Stacked) dims[0] *= std::ssize(parts);
  if (storage == Storage::Transposed) std::swap(dims[0], dims[1]);
  tensor.produce = [=, parts = std::move(parts)](const Sink& sink) {
    for (const Weight& part : parts) produce(part, options, storage == Storage::Transposed, sink);
  };
  return tensor;
}

TensorToWrite position_ids(const std::string& prefix) {
  return {prefix + "position_ids", {DType::I64, {1, 77}}, [](const Sink& sink) {
            std::vector<int64_t> ids(77);
            std::iota(ids.begin(), ids.end(), 0);
            sink(std::as_bytes(std::span(ids)));
          }};
}

void make_folder_for(const std::filesystem::path& file) {
  std::error_code error;
  std::filesystem::create_directories(file.parent_path(), error);
  if (error) fail(Fault::Input, "Cannot make the folder {}: {}.", file.parent_path().string(), error.message());
}

}  // namespace

TensorToWrite folder_tensor(const Weight& weight, const Options& options) {
  return {weight.name, {options.dtype, weight.dims}, [=](const Sink& sink) { produce(weight, options, false, sink); }};
}

TensorFile single_file(std::string_view model, const Options& options) {
  TensorFile file;
  if (const Network* network = find_network(model)) {
    for (const Weight& weight : network->weights) {
      if (!weight.original_name.empty()) file.tensors.push_back(original_tensor({weight}, options));
    }
    return file;
  }
  const Architecture& architecture = architecture_named(model);
  const std::vector<Weight> weights = weights_of(architecture);
  for (auto next = weights.begin(); next != weights.end();) {
    const auto end = next + (next->storage == Storage::Stacked ? 3 : 1);
    file.tensors.push_back(original_tensor({next, end}, options));
    if (const size_t at = next->original_name.find("position_embedding"); at != std::string::npos) {
      file.tensors.push_back(position_ids(next->original_name.substr(0, at)));
    }
    next = end;
  }
  // The full-size files say nothing, like the published ones.
  if (model.starts_with("small"))
    file.metadata["modelspec.resolution"] = fmt::format("{0}x{0}", architecture.native_size);
  return file;
}

void write(const TensorFile& file, const std::filesystem::path& path) {
  os::AtomicFile out(path, os::Flush::Lazily);
  formats::write_safetensors(file.tensors, file.metadata, [&](std::span<const std::byte> bytes) { out.write(bytes); });
  out.commit();
}

std::map<std::string, TensorFile> folder_weights(std::string_view model, const Options& options) {
  std::map<std::string, TensorFile> files;
  if (const Network* network = find_network(model)) {
    for (const Weight& weight : network->weights) {
      files[network->file_in_folder].tensors.push_back(folder_tensor(weight, options));
    }
    return files;
  }
  const Architecture& architecture = architecture_named(model);
  for (const Weight& weight : weights_of(architecture)) {
    if (!weight.in_folder) continue;
    const char* stem = weight.part.starts_with("text") ? "model" : "diffusion_pytorch_model";
    const std::string subfolder = architecture.is_controlnet() ? "" : weight.part + "/";
    TensorFile& file = files[fmt::format("{}{}.safetensors", subfolder, stem)];
    file.metadata["format"] = "pt";
    file.tensors.push_back(folder_tensor(weight, options));
  }
  return files;
}

std::map<std::string, std::string> folder_configs(std::string_view model) {
  const Network* network = find_network(model);
  return network ? network->configs : configs_of(architecture_named(model));
}

void write_folder(std::string_view model, const std::filesystem::path& folder, const Options& options) {
  for (const auto& [name, file] : folder_weights(model, options)) {
    make_folder_for(folder / name);
    write(file, folder / name);
  }
  for (const auto& [name, text] : folder_configs(model)) {
    make_folder_for(folder / name);
    os::write_atomically(folder / name, std::as_bytes(std::span(text)), os::Flush::Lazily);
  }
}

}  // namespace sfumato::seeded
