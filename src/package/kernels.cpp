#include "package/kernels.h"

#include <map>
#include <utility>

#include "kernel/kernel.h"
#include "runtime/cpu_binary.h"
#include "runtime/gpu_binary.h"

namespace sfumato::package {

uint32_t binary_version(const target::Target& target) {
  return target.is_gpu() ? runtime::GpuBinaryHeader::kVersion : runtime::CpuBinaryHeader::kVersion;
}

void write_kernels(std::span<const kernel::Kernel> kernels, std::span<const kernel::Binary> binaries,
                   const formats::Sink& sink) {
  std::map<Hash, const kernel::Binary*> distinct;
  for (size_t index = 0; index < kernels.size(); ++index) distinct[fingerprint(kernels[index])] = &binaries[index];
  std::vector<formats::TensorToWrite> tensors;
  tensors.reserve(distinct.size());
  for (const auto& entry : distinct) {
    tensors.push_back({entry.first.hex(), {DType::U8, {std::ssize(*entry.second)}}, [&entry](const formats::Sink& out) {
                         out(*entry.second);
                       }});
  }
  formats::write_safetensors(tensors, {}, sink);
}

StoredKernels::StoredKernels(const Package& package, Workers& workers, Fallback fallback)
    : fallback_(std::move(fallback)) {
  const Manifest& manifest = package.manifest();
  package.check(manifest.kernel_file, workers);
  if (manifest.binary_version != binary_version(manifest.target)) return;
  stored_ = formats::read_safetensors(package.open(manifest.kernel_file)).tensors;
}

StoredKernels::StoredKernels(const std::shared_ptr<const ByteSource>& file, Fallback fallback)
    : stored_(formats::read_safetensors(file).tensors), fallback_(std::move(fallback)) {}

std::vector<kernel::Binary> StoredKernels::build(std::span<const kernel::Kernel> kernels) {
  std::vector<kernel::Binary> binaries(kernels.size());
  std::vector<kernel::Kernel> missing;
  std::vector<size_t> places;
  for (size_t index = 0; index < kernels.size(); ++index) {
    const Hash key = fingerprint(kernels[index]);
    if (const auto found = stored_.find(key.hex()); found != stored_.end()) {
      binaries[index].resize(formats::byte_count(found->second.info));
      found->second.file->read(found->second.offset, binaries[index]);
      used_.insert(key);
    } else {
      missing.push_back(kernels[index]);
      places.push_back(index);
    }
  }
  if (missing.empty()) return binaries;

  if (!compiler_) compiler_ = fallback_(missing.front());
  for (size_t at = 0; kernel::Binary & binary : compiler_->build(missing)) binaries[places[at++]] = std::move(binary);
  return binaries;
}

kernel::Toolchain::Counts StoredKernels::counts() const {
  Counts counts = compiler_ ? compiler_->counts() : Counts();
  counts.cached += static_cast<int>(used_.size());
  return counts;
}

}  // namespace sfumato::package
