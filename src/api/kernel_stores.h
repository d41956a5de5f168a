#pragma once

#include <filesystem>
#include <memory>
#include <optional>

#include "base/dtype.h"
#include "kernel/toolchain.h"
#include "target/target.h"

namespace sfumato::api {

/// Kernels for the published architectures, which a build carries in place of a compiler that it lacks. A store is a
/// file for one preset, with that preset's usual precision and schedules.
class KernelStores {
 public:
  static constexpr DType kWeights = DType::F16;

  KernelStores() = default;
  explicit KernelStores(std::filesystem::path folder) : folder_(std::move(folder)) {}

  std::filesystem::path file_for(const target::Target& preset) const;
  bool has(const target::Target& preset) const;
  /// The best preset that has a store and that a device can run, given its own target.
  std::optional<target::Target> best_within(const target::Target& offered) const;
  /// It fails on a kernel that the store lacks.
  std::unique_ptr<kernel::Toolchain> open(const target::Target& preset) const;

 private:
  std::filesystem::path folder_;
};

/// For whatever a store cannot serve. `lack` follows "it has no compiler for the target, so it cannot".
[[noreturn]] void fail_without_compiler(const target::Target& target, std::string_view lack, std::string_view fix);

}  // namespace sfumato::api
