#include "convert/writers.h"

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/quantisation.h"
#include "checkpoint/sources.h"
#include "convert/entries.h"
#include "convert/metadata.h"
#include "formats/quantised.h"
#include "formats/recoding.h"

namespace sfumato::convert {
namespace {

using formats::GgufDialect;
using formats::TensorToWrite;

/// The type that keeps a tensor's numbers, or all but keeps them, and that other tools can compute with.
DType plain_type(const TensorInfo& stored) {
  if (stored.blocks || size_of(stored.dtype) == 1) return DType::F16;
  return stored.dtype == DType::F64 ? DType::F32 : stored.dtype;
}

DType plain_type(const Job& job, const Entry& entry) {
  if (job.weights) return *job.weights;
  const auto type_of = [&](const std::string& tensor) { return plain_type(job.originals->info(tensor)); };
  const DType first = type_of(entry.tensors.front());
  return std::ranges::count(entry.tensors, first, type_of) == std::ssize(entry.tensors) ? first : DType::F32;
}

/// The blocks that can be copied as they are, if any.
std::optional<BlockType> stored_blocks(const Job& job, const Entry& entry) {
  const auto blocks_of = [&](const std::string& tensor) { return job.model.tensors->info(tensor).blocks; };
  const std::optional<BlockType> first = blocks_of(entry.tensors.front());
  const bool are_alike = std::ranges::count(entry.tensors, first, blocks_of) == std::ssize(entry.tensors);
  return are_alike && !entry.transposed ? first : std::nullopt;
}

TensorInfo gguf_type(const Job& job, const Entry& entry, GgufDialect dialect) {
  const Dims& dims = entry.dims;
  if (dims.size() == 1) return {DType::F32, dims};
  if (const auto blocks = stored_blocks(job, entry);
      !job.weights && blocks && can_hold_blocks(dialect, dims, *blocks)) {
    return {DType::F32, dims, blocks};
  }
  DType type = plain_type(job, entry);
  if (is_quantised(type)) type = quantised_type(type, entry.tensors.front(), dims[0], element_count(dims) / dims[0]);
  TensorInfo info = formats::stored_as(type, dims);
  return info.blocks && !can_hold_blocks(dialect, dims, *info.blocks) ? TensorInfo{DType::F16, dims} : info;
}

/// The only such matrix is a projection of a few megabytes.
std::vector<float> read_transposed(const TensorSource& source, const std::string& tensor) {
  const std::vector<float> values = source.read_floats(tensor);
  const int64_t rows = source.info(tensor).dims[0];
  const int64_t columns = source.info(tensor).dims[1];
  std::vector<float> result(values.size());
  for (int64_t at = 0; at < rows * columns; ++at) result[at % columns * rows + at / columns] = values[at];
  return result;
}

void produce(const Job& job, const Entry& entry, const TensorInfo& info, const formats::Sink& sink) {
  const TensorSource& source = *job.model.tensors;
  if (entry.tensors.empty()) sink(std::vector<std::byte>(formats::byte_count(info)));
  for (const std::string& tensor : entry.tensors) {
    if (entry.transposed) {
      sink(formats::recode_values(source, tensor, read_transposed(source, tensor), info));
    } else {
      formats::recode(source, tensor, info, job.workers, sink);
    }
  }
}

/// Adds their bytes to what the meter expects. `dialect` is empty for safetensors.
std::vector<TensorToWrite> plan(const Job& job, const std::vector<Entry>& entries, std::optional<GgufDialect> dialect,
                                Meter& meter) {
  std::vector<TensorToWrite> tensors;
  for (const Entry& entry : entries) {
    TensorInfo info{DType::F32, entry.dims};
    if (!entry.tensors.empty()) {
      info = dialect ? gguf_type(job, entry, *dialect) : TensorInfo{plain_type(job, entry), entry.dims};
    }
    meter.expect(formats::stored_bytes(info));
    tensors.push_back({entry.name, info, [&job, entry, info](const auto& sink) { produce(job, entry, info, sink); }});
  }
  // Readers that map a safetensors file need each tensor aligned, and the format has no padding.
  const auto widest_first = [](const TensorToWrite& tensor) {
    return std::pair(-size_of(tensor.info.dtype), std::string_view(tensor.name));
  };
  if (!dialect) std::ranges::sort(tensors, {}, widest_first);
  return tensors;
}

}  // namespace

void write_safetensors_file(const Job& job, const std::filesystem::path& path, Meter& meter) {
  const auto tensors = plan(job, checkpoint_entries(job.model, Numbering::Dense), std::nullopt, meter);
  formats::Metadata metadata = checkpoint_metadata(job.model, job.metadata);
  metadata.merge(torch_metadata());
  write_file(path, [&](const auto& sink) { formats::write_safetensors(tensors, metadata, sink); }, meter);
}

void write_gguf_file(const Job& job, GgufDialect dialect, const std::filesystem::path& path, Meter& meter) {
  const bool is_bare = dialect == GgufDialect::ComfyUi;
  // stable-diffusion.cpp takes a UNet without a middle block for tiny-sd, and expects gaps in no other.
  const Numbering numbering = job.model.spec.unet.middle.empty() ? Numbering::AsInParent : Numbering::Dense;
  const auto tensors =
      plan(job, is_bare ? bare_unet_entries(job.model) : checkpoint_entries(job.model, numbering), dialect, meter);
  formats::Metadata metadata = (is_bare ? unet_metadata : checkpoint_metadata)(job.model, job.metadata);
  // ComfyUI-GGUF knows these two, and counts SD 2 as the first.
  metadata["general.architecture"] = job.model.spec.unet.pooled_width > 0 ? "sdxl" : "sd1";
  write_file(path, [&](const auto& sink) { formats::write_gguf(tensors, metadata, dialect, sink); }, meter);
}

void write_diffusers_weights(const Job& job, Folder& folder) {
  const checkpoint::ModelSpec& spec = job.model.spec;
  std::vector<std::pair<std::string, std::vector<TensorToWrite>>> files;
  const auto add = [&](const std::string& component, const std::string& stem) {
    files.emplace_back(component + "/" + stem + ".safetensors",
                       plan(job, component_entries(job.model, component), std::nullopt, folder.meter()));
  };
  for (const checkpoint::TextEncoderSpec& encoder : spec.text_encoders) add(encoder.name, "model");
  for (const char* component : {"vae", "unet"}) add(component, "diffusion_pytorch_model");
  if (spec.safety_checker) add(checkpoint::kSafetyCheckerName, "model");

  for (const auto& [name, tensors] : files) {
    formats::Metadata metadata = torch_metadata();
    if (name.starts_with("unet/")) metadata.merge(sampling_metadata(spec, job.metadata));
    folder.write(name, [&](const auto& sink) { formats::write_safetensors(tensors, metadata, sink); });
  }
}

}  // namespace sfumato::convert
