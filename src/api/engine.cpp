#include "api/engine.h"

#include <utility>

#include "api/back_ends.h"
#include "api/device_choice.h"
#include "api/integer_speed.h"
#include "api/kernel_stores.h"
#include "api/model_files.h"
#include "api/tuning_records.h"
#include "api/verdicts.h"
#include "base/error.h"
#include "devices/cpu/cpu_device.h"
#include "kernel/kernel.h"
#include "os/processor.h"
#include "package/kernels.h"
#include "pipeline/networks.h"
#include "selftest/self_test.h"

namespace sfumato::api {
namespace {

using Toolchain = std::unique_ptr<kernel::Toolchain>;

void check_agrees(const package::Package& package, std::string_view flag, std::string_view given,
                  std::string_view built) {
  if (given == built) return;
  fail(Fault::Input, "{0} {1} does not suit {2}, a package built with {0} {3}. Leave it out, or build another package.",
       flag, given, package.folder(), built);
}

void check_flags_suit(const package::Package& package, const Options& options) {
  const package::Manifest& manifest = package.manifest();
  const std::string& target = options.device.target;
  if (!target.empty() && (target != "cpu" || manifest.target.is_gpu())) {
    check_agrees(package, "--target", target, manifest.target.name);
  }
  if (options.precision) {
    check_agrees(package, "--precision", flag_value(*options.precision), flag_value(manifest.precision));
  }
  if (options.weights) check_agrees(package, "--weights", name_of(*options.weights), manifest.weights_name());
}

void check_store_serves(const target::Target& target, const Options& options) {
  const auto refuse = [&](std::string_view flag, std::string_view value) {
    fail_without_compiler(target, fmt::format("use {} {}", flag, value), "Leave that out");
  };
  if (options.weights && options.weights != KernelStores::kWeights) refuse("--weights", name_of(*options.weights));
  if (options.precision && options.precision != precision_for(target, {}))
    refuse("--precision", flag_value(*options.precision));
}

bool names_target(const DeviceOptions& device) { return !device.target.empty() && device.target != "cpu"; }

}  // namespace

Precision precision_for(const target::Target& target, std::optional<Precision> asked) {
  const Precision precision = asked.value_or(target.is_gpu() ? Precision::Half : Precision::Single);
  if (target.is_gpu() && (precision == Precision::BrainFloat || precision == Precision::Integer)) {
    fail(Fault::Input, "--precision {} is for CPUs, and this runs on a GPU. Use --precision f16, or --device cpu.",
         flag_value(precision));
  }
  if (!target.is_gpu() && precision == Precision::Half) {
    fail(Fault::Input, "--precision f16 is for GPUs, and this runs on a CPU. Use --precision f32 or bf16, or a GPU.");
  }
  return precision;
}

Precision arithmetic_of(const target::Target& target, Precision precision) {
  if (precision == Precision::Integer) return target.integer_atom() ? precision : Precision::Single;
  const bool has_it = precision == Precision::BrainFloat ? !target.atoms.empty() : target.stores_halves;
  return has_it ? precision : Precision::Single;
}

void warn_if_lacking(const target::Target& target, std::optional<Precision> asked, const Listener& listener) {
  if (!asked || arithmetic_of(target, *asked) == *asked) return;
  listener.tell(
      Message::Kind::Warning,
      asked != Precision::Half
          ? fmt::format("{0} cannot multiply {1}, so --precision {1} has no effect.", target.name, flag_value(*asked))
          : fmt::format("{} cannot store f16, so --precision f16 narrows only the weights.", target.name));
}

DeviceOptions device_options_for(const Options& options) {
  DeviceOptions device = options.device;
  const bool may_be_cpu = device.device == "auto" || back_end_of(device.device) == "cpu";
  if (!may_be_cpu || names_target(device)) return device;
  if (options.precision == Precision::BrainFloat) device.target = devices::widest_cpu_preset().name;
  if (options.precision == Precision::Integer) device.target = devices::integer_cpu_preset().name;
  return device;
}

Engine::Engine(const Options& options, Workers& workers, const Listener& listener, Facilities facilities)
    : workers_(workers),
      listener_(listener),
      facilities_(std::move(facilities)),
      package_(find_package(options)),
      model_options_{.compiler = {.weights = options.weights},
                     .max_memory = options.max_memory,
                     .serves_once = options.serves_once} {
  compiler::Options& compiler = model_options_.compiler;
  std::optional<Precision> precision = options.precision;
  DeviceNeeds needs{.examine = [&](const devices::Gpu& gpu, runtime::Device& device) {
    // A GPU is of no use without its compiler, even if it passed its test before.
    if (!package_) open_compiler(device.target(), {});
    if (uses_store(device.target())) check_store_serves(device.target(), options);
    if (options.device.self_test) self_test(gpu, device, precision_for(device.target(), precision));
  }};
  if (package_) {
    check_flags_suit(*package_, options);
    const package::Manifest& manifest = package_->manifest();
    needs.target = manifest.target;
    needs.package = package_->folder();
    precision = manifest.precision;
    compiler.weights = manifest.weights;
  } else if (!facilities_.open_compiler) {
    fail(Fault::Input, "this program has no compiler, so it needs a package's kernels. Name one with --package.");
  }
  device_ = choose_device(device_options_for(options), needs, workers, listener, facilities_);

  const target::Target& target = device_->target();
  compiler.precision = precision_for(target, precision);
  if (uses_store(target)) {
    check_store_serves(target, options);
    compiler.weights = KernelStores::kWeights;
  }
  warn_if_lacking(target, options.precision, listener);
  // Whoever names a target or builds a package has chosen its instructions.
  const bool is_integer = arithmetic_of(target, compiler.precision) == Precision::Integer;
  if (is_integer && !package_ && !names_target(options.device) && !gains_from_integers()) {
    compiler.precision = Precision::Single;
  }
  if (options.use_tuning && !uses_store(target)) follow_records(tuning_records(), target, compiler, listener_);
  compiler.dump = dump_into(options.dump, listener);
  toolchain_ = open_kernels(target, compiler.dump);
}

void Engine::expect_networks(const Request& request) {
  network_flags_ = pipeline::network_flags(request);
  if (network_flags_.empty() || !uses_store(device_->target())) return;
  Request unstored = request;
  unstored.refiner.reset();
  const std::string flags = pipeline::network_flags(unstored);
  if (!flags.empty()) fail_without_compiler(device_->target(), "use " + flags, "Leave that out");
}

bool Engine::uses_store(const target::Target& target) const { return !package_ && facilities_.is_stored(target); }

bool Engine::gains_from_integers() {
  // Less would be lost among the rest of a step.
  constexpr double kLeastSpeedup = 1.1;
  const target::Target& target = device_->target();
  const std::string subject =
      fmt::format("Sfumato {} gains from int8\n{}\n{}", version(), os::processor_name(), target.name);
  return holds_once(subject, [&] {
    const double speedup = measure_integer_speedup(*device_, *open_compiler(target, {}));
    if (speedup >= kLeastSpeedup) return true;
    listener_.tell(
        Message::Kind::Warning,
        fmt::format("8-bit products measure {:.2f} times as fast as f32 on this processor, so f32 is used. To "
                    "use them anyway, add --target {}.",
                    speedup, target.name));
    return false;
  });
}

tune::Records Engine::tuning_records() const {
  const std::string& target = device_->target().name;
  if (!package_) return read_tuning_records(target, device_->description(), listener_);
  // It has kernels for its own records, and for no others.
  tune::Records own(target, std::nullopt);
  own.read(package_->manifest().tuning_records);
  return own;
}

Toolchain Engine::open_kernels(const target::Target& target, const Dump& dump) {
  if (!package_) return open_compiler(target, dump);
  return std::make_unique<package::StoredKernels>(
      *package_, workers_, [this, dump](const kernel::Kernel& missing) { return stand_in_for_package(missing, dump); });
}

Toolchain Engine::open_compiler(const target::Target& target, const Dump& dump) const {
  return facilities_.open_compiler(target, workers_, {.cache = kernel_cache(), .dump = dump});
}

Toolchain Engine::stand_in_for_package(const kernel::Kernel& missing, const Dump& dump) {
  const package::Manifest& manifest = package_->manifest();
  std::string lack = fmt::format("{}, which Sfumato {} built for {}, lacks the kernel {}", package_->folder(),
                                 manifest.made_by, manifest.model_name, missing.name);
  std::string fix = fmt::format("use the package's own {}, or build a package for this model with this Sfumato",
                                package::kRunnerName);
  if (!network_flags_.empty()) {
    lack = fmt::format("{} is a package, which has no kernels for {}", package_->folder(), network_flags_);
    fix = fmt::format("leave out {}{}", network_flags_, facilities_.open_compiler ? "" : ", or draw with `sfumato`");
  }
  if (!facilities_.open_compiler) fail(Fault::Input, "{}, and this program has no compiler: {}.", lack, fix);

  Toolchain compiler;
  try {
    compiler = open_compiler(manifest.target, dump);
  } catch (const Error& error) {
    fail(error.fault(), "{}, and {} Or {}.", lack, error.what(), fix);
  }
  if (!std::exchange(told_of_compiling_, true)) {
    listener_.tell(Message::Kind::Note, fmt::format("{}, so what it lacks is compiled. To avoid that, {}.", lack, fix));
  }
  return compiler;
}

void Engine::self_test(const devices::Gpu& gpu, runtime::Device& device, Precision precision) {
  const target::Target& target = device.target();
  const std::optional<DType> weights = model_options_.compiler.weights;
  const std::string subject =
      fmt::format("Self-test of Sfumato {}\n{}\n{}\nprecision {}, weights {}\n{}", version(), gpu.name, gpu.driver,
                  flag_value(precision), weights ? name_of(*weights) : "by default", package::to_json(target));
  check_once(subject, [&] {
    listener_.tell(Message::Kind::Note, fmt::format("Testing {}, since this is its first use.", gpu.name));
    // With kernels of its own, which are no part of a request's counts or dumps.
    const Toolchain kernels = open_kernels(target, {});
    selftest::SelfTest test(device, *kernels, precision, weights);
    while (!test.advance()) continue;
    if (const auto& wrong = test.mismatch()) {
      fail(Fault::Environment,
           "it failed its self-test: the kernel {} gave {:.7g} where {:.7g} was expected. Update its driver ({}), or "
           "try --precision f32 or a plainer --target. Please report this with the output of `sfumato devices`.",
           wrong->kernels, wrong->actual, wrong->expected, gpu.driver);
    }
  });
}

}  // namespace sfumato::api
