#include "devices/cpu/cpu_device.h"

#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "devices/cpu/subnormals.h"
#include "os/memory.h"
#include "os/processor.h"
#include "runtime/cpu_binary.h"

namespace sfumato::devices {
namespace {

using runtime::BufferView;

class CpuBuffer final : public runtime::Buffer {
 public:
  explicit CpuBuffer(uint64_t bytes) : pages_(bytes), bytes_(bytes) {}
  uint64_t size() const override { return bytes_; }

  /// Where a view starts, given that `bytes` of it will be used.
  static std::byte* start_of(const BufferView& view, uint64_t bytes) {
    ensure(bytes <= view.size && view.offset + view.size <= view.buffer->size(),
           "{} bytes do not fit a view of {} at {} in a buffer of {}", bytes, view.size, view.offset,
           view.buffer->size());
    return static_cast<CpuBuffer*>(view.buffer)->pages_.data() + view.offset;
  }

 private:
  os::Pages pages_;
  uint64_t bytes_;
};

class CpuKernel final : public runtime::LoadedKernel {
 public:
  explicit CpuKernel(std::span<const std::byte> binary) : code_(binary) {
    std::memcpy(&header_, binary.data(), std::min(binary.size(), sizeof header_));
    ensure(header_.magic == runtime::CpuBinaryHeader::kMagic && header_.version == runtime::CpuBinaryHeader::kVersion &&
               header_.entry_offset < binary.size(),
           "a binary is not a CPU kernel of this version");
  }

  uint64_t scratch_bytes() const { return header_.scratch_bytes; }

  // Generated code has no type signature in front of it for the sanitizer to check.
  [[clang::no_sanitize("function")]] void run(void* const* buffers, const int64_t* arguments, int64_t task,
                                              void* scratch) const {
    auto* entry = static_cast<std::byte*>(const_cast<void*>(code_.data())) + header_.entry_offset;
    reinterpret_cast<runtime::CpuKernelFunction*>(entry)(buffers, arguments, task, scratch);
  }

 private:
  os::ExecutableCode code_;
  runtime::CpuBinaryHeader header_;
};

class CpuDevice final : public runtime::Device {
 public:
  CpuDevice(Workers& workers, target::Target target)
      : workers_(workers), target_(std::move(target)), scratch_(workers.count()) {
    target_.workers = workers.count();
  }

  std::string description() const override {
    return fmt::format("{} ({}, {} thread{})", os::processor_name(), target_.vector_extension, target_.workers,
                       target_.workers == 1 ? "" : "s");
  }
  const target::Target& target() const override { return target_; }
  uint64_t available_memory() const override { return os::available_memory(); }

  std::unique_ptr<runtime::Buffer> allocate(uint64_t bytes) override { return std::make_unique<CpuBuffer>(bytes); }
  std::unique_ptr<runtime::LoadedKernel> load(std::span<const std::byte> binary) override {
    return std::make_unique<CpuKernel>(binary);
  }

  void upload(std::span<const std::byte> bytes, BufferView to) override {
    std::ranges::copy(bytes, CpuBuffer::start_of(to, bytes.size()));
  }
  void download(BufferView from, std::span<std::byte> to) override {
    std::copy_n(CpuBuffer::start_of(from, to.size()), to.size(), to.begin());
  }
  bool idle() override { return true; }

  void launch(const runtime::LoadedKernel& loaded, std::span<const BufferView> buffers,
              std::span<const int64_t> arguments, runtime::TaskRange tasks) override {
    const auto& kernel = static_cast<const CpuKernel&>(loaded);
    std::vector<void*> pointers;
    pointers.reserve(buffers.size());
    for (const BufferView& view : buffers) pointers.push_back(CpuBuffer::start_of(view, view.size));
    workers_.for_each(tasks.count, [&](int64_t index, int worker) {
      // At least one huge page: being contiguous, it then maps evenly onto the cache that blocks are sized for.
      constexpr uint64_t kLeastScratch = 2 << 20;
      os::Pages& scratch = scratch_[worker];
      if (scratch.size() < kernel.scratch_bytes()) scratch = os::Pages(std::max(kernel.scratch_bytes(), kLeastScratch));
      const FlushSubnormals flush;
      kernel.run(pointers.data(), arguments.data(), tasks.first + index, scratch.data());
    });
  }

 private:
  Workers& workers_;
  target::Target target_;
  std::vector<os::Pages> scratch_;
};

target::Target with_our_cache(target::Target preset) {
  // Beyond these, larger blocks gain nothing and smaller ones only lose.
  if (const int64_t cache = os::core_cache_bytes(); cache > 0) {
    preset.core_cache_bytes = std::clamp<int64_t>(cache, 512 << 10, 2 << 20);
  }
  return preset;
}

target::Target last_supported(const std::function<bool(const target::Target&)>& suits) {
  const std::vector<target::Target>& all = target::presets();
  const auto best = std::find_if(all.rbegin(), all.rend(),
                                 [&](const target::Target& preset) { return suits(preset) && cpu_supports(preset); });
  ensure(best != all.rend(), "there is no target for this processor");
  return *best;
}

target::Target plain_preset() {
  return last_supported([](const target::Target& preset) { return preset.extensions().empty(); });
}

bool has_extension(const std::string& name) {
  if (name == "avx512bf16" || name == "bf16") return os::has_bf16_dot_products();
  if (name == "amx-tile" || name == "amx-bf16") return os::has_bf16_tiles();
  if (name == "avx512vnni") return os::has_avx512_vnni();
  if (name == "avxvnni") return os::has_avx_vnni();
  return name == "dotprod" && os::has_neon_dot_products();
}

bool uses_tiles(const target::Target& target) { return !target.atoms.empty() && target.atoms[0].rows > 1; }

}  // namespace

bool cpu_supports(const target::Target& preset) {
  if (preset.is_gpu() || !std::ranges::all_of(preset.extensions(), has_extension)) return false;
  const int level = os::x86_level();
  return preset.architecture == target::Architecture::X86_64 ? preset.level <= level : level == 0;
}

target::Target widest_cpu_preset() {
  return last_supported(
      [](const target::Target& preset) { return !preset.atoms.empty() || preset.extensions().empty(); });
}

target::Target integer_cpu_preset() {
  const int lanes = plain_preset().lanes;
  return last_supported([&](const target::Target& preset) { return preset.atoms.empty() && preset.lanes == lanes; });
}

target::Target cpu_abilities() {
  target::Target all = widest_cpu_preset();
  for (const target::Target& preset : target::presets()) {
    if (!cpu_supports(preset)) continue;
    for (const std::string& extension : preset.extensions()) {
      if (std::ranges::count(all.extensions(), extension) == 0) all.instruction_set += ",+" + extension;
    }
  }
  return all;
}

std::unique_ptr<runtime::Device> open_cpu(Workers& workers, std::string_view preset) {
  if (preset.empty() || preset == "cpu") return open_cpu_as(workers, with_our_cache(plain_preset()));
  const std::optional<target::Target> chosen = target::find_preset(preset);
  if (!chosen || !cpu_supports(*chosen)) {
    std::string usable = "cpu";
    for (const target::Target& other : target::presets()) usable += cpu_supports(other) ? ", " + other.name : "";
    fail(chosen ? Fault::Environment : Fault::Input, "--target {}: {}. Use one of: {}", preset,
         chosen ? "this processor lacks its instructions" : "there is no such target", usable);
  }
  return open_cpu_as(workers, with_our_cache(*chosen));
}

std::unique_ptr<runtime::Device> open_cpu_as(Workers& workers, const target::Target& target) {
  ensure(cpu_supports(target), "this processor cannot run {}", target.name);
  if (uses_tiles(target) && !os::ask_for_tiles()) {
    fail(Fault::Environment, "the system will not let this process use AMX. Use --target cpu:x86-64-v4-bf16.");
  }
  return std::make_unique<CpuDevice>(workers, target);
}

}  // namespace sfumato::devices
