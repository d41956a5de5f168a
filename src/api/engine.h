#pragma once

#include <memory>
#include <optional>
#include <string>

#include "api/facilities.h"
#include "package/package.h"
#include "pipeline/model.h"
#include "tune/records.h"

namespace sfumato::api {

/// A device that can be trusted, and where its kernels come from: a package if the options name one, else a compiler.
class Engine {
 public:
  /// The workers and the listener must outlive it. Whatever is wrong with the device's flags is found here.
  Engine(const Options& options, Workers& workers, const Listener& listener, Facilities facilities);
  Engine(const Engine&) = delete;

  runtime::Device& device() const { return *device_; }
  kernel::Toolchain& toolchain() const { return *toolchain_; }
  const std::optional<package::Package>& package() const { return package_; }
  /// As asked for, or as the package's kernels need them.
  const pipeline::ModelOptions& model_options() const { return model_options_; }

  /// Notes the networks that the coming request adds to the model, which a package has no kernels for. Fails if a
  /// kernel store has none.
  void expect_networks(const Request& request);

 private:
  bool uses_store(const target::Target& target) const;
  /// Measured on first use. It warns if not.
  bool gains_from_integers();
  tune::Records tuning_records() const;
  std::unique_ptr<kernel::Toolchain> open_kernels(const target::Target& target, const Dump& dump);
  std::unique_ptr<kernel::Toolchain> open_compiler(const target::Target& target, const Dump& dump) const;
  std::unique_ptr<kernel::Toolchain> stand_in_for_package(const kernel::Kernel& missing, const Dump& dump);
  void self_test(const devices::Gpu& gpu, runtime::Device& device, Precision precision);

  Workers& workers_;
  const Listener& listener_;
  const Facilities facilities_;
  const std::optional<package::Package> package_;
  pipeline::ModelOptions model_options_;
  std::string network_flags_;
  bool told_of_compiling_ = false;
  std::unique_ptr<runtime::Device> device_;
  std::unique_ptr<kernel::Toolchain> toolchain_;
};

/// What is asked of a target's kernels. Fails on Half for a CPU, and on BrainFloat or Integer for a GPU.
Precision precision_for(const target::Target& target, std::optional<Precision> asked);
/// What that comes to. A GPU that cannot store f16 reads f16 weights, but computes in f32.
Precision arithmetic_of(const target::Target& target, Precision precision);
void warn_if_lacking(const target::Target& target, std::optional<Precision> asked, const Listener& listener);
/// As given, except that bf16 and int8 choose the CPU's target that has them.
DeviceOptions device_options_for(const Options& options);

}  // namespace sfumato::api
