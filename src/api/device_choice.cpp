#include "api/device_choice.h"

#include <fmt/ranges.h>

#include <charconv>
#include <map>
#include <vector>

#include "api/back_ends.h"
#include "api/devices.h"
#include "base/error.h"
#include "devices/cpu/cpu_device.h"
#include "target/shortfall.h"

namespace sfumato::api {
namespace {

using devices::Gpu;
using target::Architecture;
using target::Target;
using DevicePtr = std::unique_ptr<runtime::Device>;

struct DeviceName {
  std::string_view back_end;
  std::optional<size_t> index;
};

DeviceName parse_device(std::string_view text) {
  DeviceName name{back_end_of(text)};
  bool valid = text == "auto" || text == "cpu" || text == "cpu:0";
  if (find_gpu_back_end(name.back_end) != nullptr) {
    valid = true;
    if (text != name.back_end) {
      const char* const end = text.data() + text.size();
      const auto [stop, error] = std::from_chars(text.data() + name.back_end.size() + 1, end, name.index.emplace());
      valid = error == std::errc() && stop == end;
    }
  }
  if (valid) return name;
  fail(Fault::Input,
       "--device '{}' is not a device. Use auto, cpu, cuda, metal, vulkan or webgpu, with an index such as cuda:1 if "
       "there are several; `sfumato devices` lists them.",
       text);
}

/// A back end's GPUs, or why it has none.
struct Found {
  std::vector<Gpu> gpus;
  std::string absence;

  bool has_hardware() const {
    return std::ranges::any_of(gpus, [](const Gpu& gpu) { return gpu.kind != Gpu::Kind::Software; });
  }
};

class Chooser {
 public:
  Chooser(const DeviceOptions& options, const DeviceNeeds& needs, Workers& workers, const Listener& listener,
          const Facilities& facilities)
      : options_(options),
        needs_(needs),
        workers_(workers),
        listener_(listener),
        facilities_(facilities),
        name_(parse_device(options.device)),
        target_name_(needs.target ? needs.target->name : options.target),
        target_(needs.target ? needs.target : target::find_preset(options.target)) {}

  DevicePtr choose() {
    if (is_auto() && target_name_.empty()) return best_of_all();
    const std::string_view back_end = target_name_.empty() ? name_.back_end : back_end_of(target_name_);
    const GpuBackEnd* const gpus = find_gpu_back_end(back_end);
    if (gpus == nullptr && back_end != "cpu") refuse_unknown_target(devices::cpu_abilities());
    if (!is_auto() && name_.back_end != back_end) {
      fail(Fault::Input, "{} cannot run on --device {}. Use --device {}.", demand(), options_.device, back_end);
    }
    return gpus != nullptr ? best_of(*gpus) : cpu();
  }

 private:
  bool is_auto() const { return name_.back_end == "auto"; }

  /// What asked for the target, as the subject of a sentence.
  std::string demand() const {
    return needs_.target ? fmt::format("{}, a package for {},", needs_.package, target_name_)
                         : "--target " + target_name_;
  }

  [[noreturn]] void refuse_unknown_target(const Target& offered) const {
    fail(Fault::Input, "--target '{}' is not one that Sfumato has. This machine runs {}{}.", target_name_,
         offered.is_gpu() ? "" : "cpu, ", fmt::join(targets_within(offered), ", "));
  }

  /// The target to open a device as.
  Target fit(const Target& offered) const {
    if (!target_) {
      if (!target_name_.empty() && target_name_ != offered.name) refuse_unknown_target(offered);
      return facilities_.compilable(offered);
    }
    if (const auto lacking = shortfall(*target_, offered); !lacking.empty()) {
      fail(Fault::Environment, "it lacks what {} needs: {}. {} {}.", demand(), fmt::join(lacking, "; "),
           needs_.target ? "Build the package again with --target" : "Use --target",
           fmt::join(targets_within(offered), " or "));
    }
    Target fitted = *target_;
    fitted.workers = offered.workers;
    return fitted;
  }

  DevicePtr cpu() const {
    if (!target_ && !target_name_.empty() && target_name_ != "cpu") {
      refuse_unknown_target(devices::cpu_abilities());
    }
    if (!needs_.target) {
      DevicePtr device = devices::open_cpu(workers_, target_name_);
      // A store's kernels are for the preset's cache, and not for this processor's.
      const Target usable = facilities_.compilable(device->target());
      const bool takes_store = facilities_.is_stored(usable) && (!target_ || target_->name == usable.name);
      return takes_store ? devices::open_cpu_as(workers_, usable) : std::move(device);
    }
    return naming("cpu", devices::open_cpu(workers_)->description(),
                  [&] { return devices::open_cpu_as(workers_, fit(devices::cpu_abilities())); });
  }

  /// Puts the device's name in front of a failure.
  static DevicePtr naming(std::string_view name, std::string_view description, const std::function<DevicePtr()>& open) {
    try {
      return open();
    } catch (const Error& error) {
      if (error.fault() == Fault::Input || error.fault() == Fault::Interrupted) throw;
      fail(error.fault(), "cannot use {}, {}: {}", name, description, error.what());
    }
  }

  DevicePtr open(const GpuBackEnd& back_end, size_t index) {
    const Gpu& gpu = search(back_end).gpus[index];
    return naming(fmt::format("{}:{}", back_end.name, index), gpu.name, [&] {
      DevicePtr device = gpu.open(fit(gpu.target));
      if (needs_.examine) needs_.examine(gpu, *device);
      return device;
    });
  }

  /// Null if none of that kind will do.
  DevicePtr first_of_kind(const GpuBackEnd& back_end, Gpu::Kind kind) {
    const std::vector<Gpu>& gpus = search(back_end).gpus;
    for (size_t index = 0; index < gpus.size(); ++index) {
      try {
        if (gpus[index].kind == kind) return open(back_end, index);
      } catch (const Error& error) {
        if (error.fault() == Fault::Input || error.fault() == Fault::Interrupted) throw;
        passed_over_.push_back(error);
      }
    }
    return nullptr;
  }

  DevicePtr best_of(const GpuBackEnd& back_end) {
    const Found& found = search(back_end);
    if (found.gpus.empty() && (is_auto() || needs_.target)) {
      fail(Fault::Environment, "{} cannot run here, since {} is unavailable: {}", demand(), back_end.name,
           found.absence);
    }
    if (found.gpus.empty()) {
      fail(Fault::Environment, "--device {} is unavailable: {} Or use --device cpu.", options_.device, found.absence);
    }
    if (name_.index >= found.gpus.size()) {
      fail(Fault::Environment, "--device {} is not there: the last is {}:{}. `sfumato devices` lists them.",
           options_.device, back_end.name, found.gpus.size() - 1);
    }
    if (name_.index) return open(back_end, *name_.index);

    for (const Gpu::Kind kind : {Gpu::Kind::Discrete, Gpu::Kind::Integrated, Gpu::Kind::Software}) {
      // Beside a real GPU that will not do, a software one would only hide the fault.
      if (kind == Gpu::Kind::Software && (is_auto() || found.has_hardware())) break;
      if (DevicePtr device = first_of_kind(back_end, kind)) return announced(std::move(device));
    }
    if (!passed_over_.empty()) fail_with_message(passed_over_.front().fault(), passed_over_.front().what());
    fail(Fault::Environment, "{} needs a GPU, and {} has only {}, which is software. To use that, add --device {}.",
         demand(), back_end.name, found.gpus.front().name, back_end.name);
  }

  DevicePtr best_of_all() {
    const os::Graphics graphics = facilities_.find_graphics();
    DevicePtr device;
    for (const Gpu::Kind kind : {Gpu::Kind::Discrete, Gpu::Kind::Integrated}) {
      for (const GpuBackEnd& back_end : kGpuBackEnds) {
        // These two load every driver that is installed, software ones too, which is slow.
        const bool is_portable =
            back_end.architecture == Architecture::Vulkan || back_end.architecture == Architecture::WebGpu;
        if (!device && (!is_portable || graphics.worth_searching)) device = first_of_kind(back_end, kind);
      }
    }
    if (!device) device = cpu();
    for (const std::string& maker : graphics.makers) note_if_unseen(maker, *device);
    return announced(std::move(device));
  }

  /// For a GPU that the system shows, but its back end does not.
  void note_if_unseen(const std::string& maker, const runtime::Device& chosen) {
    // CUDA is worth having even if Vulkan has found the same GPU.
    if (maker != "NVIDIA" && chosen.target().is_gpu()) return;
    const GpuBackEnd& back_end = *find_gpu_back_end(maker == "NVIDIA" ? "cuda" : "vulkan");
    const Found& found = search(back_end);
    if (found.has_hardware()) return;
    const std::string cause = found.gpus.empty() ? fmt::format("{} is unavailable: {}", back_end.name, found.absence)
                                                 : "Vulkan finds only software. Install the GPU's driver (on Debian, "
                                                   "mesa-vulkan-drivers), and join the group that owns /dev/dri.";
    passed_over_.emplace_back(Fault::Environment, fmt::format("this machine has an {} GPU, but {}", maker, cause));
  }

  DevicePtr announced(DevicePtr device) const {
    for (const Error& error : passed_over_) listener_.tell(Message::Kind::Warning, error.what());
    if (!passed_over_.empty() || (is_auto() && device->target().is_gpu())) {
      listener_.tell(Message::Kind::Note, fmt::format("Using {}.", device->description()));
    }
    return device;
  }

  const Found& search(const GpuBackEnd& back_end) {
    const auto [entry, is_new] = found_.try_emplace(back_end.architecture);
    try {
      if (is_new) entry->second.gpus = facilities_.find_gpus(back_end.architecture);
    } catch (const Error& error) {
      entry->second.absence = error.what();
    }
    return entry->second;
  }

  const DeviceOptions& options_;
  const DeviceNeeds& needs_;
  Workers& workers_;
  const Listener& listener_;
  const Facilities& facilities_;
  const DeviceName name_;
  /// Empty if any will do. With a name and no target, it is a device's own, or a mistake.
  const std::string target_name_;
  const std::optional<Target> target_;

  std::map<Architecture, Found> found_;
  std::vector<Error> passed_over_;
};

}  // namespace

DevicePtr choose_device(const DeviceOptions& options, const DeviceNeeds& needs, Workers& workers,
                        const Listener& listener, const Facilities& facilities) {
  return Chooser(options, needs, workers, listener, facilities).choose();
}

}  // namespace sfumato::api
