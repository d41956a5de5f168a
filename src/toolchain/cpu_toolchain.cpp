#include "toolchain/cpu_toolchain.h"

#include <fmt/core.h>

#include <map>

#include "kernel/kernel.h"
#include "os/memory.h"
#include "toolchain/kernel_cache.h"
#include "toolchain/llvm/backend.h"

namespace sfumato::toolchain {
namespace {

class CpuToolchain final : public kernel::Toolchain {
 public:
  CpuToolchain(target::Target target, Workers& workers, Options options)
      : target_(std::move(target)),
        workers_(workers),
        cache_(std::move(options.cache), options.cache_limit_bytes),
        dump_(std::move(options.dump)) {}

  std::vector<kernel::Binary> build(std::span<const kernel::Kernel> kernels) override {
    std::map<Hash, const kernel::Kernel*> unknown;
    std::vector<Hash> keys;
    for (const kernel::Kernel& kernel : kernels) {
      keys.push_back(
          hash_of(fmt::format("{} {} {}", SFUMATO_TOOLCHAIN_REVISION, target_.name, fingerprint(kernel).hex())));
      if (!known_.contains(keys.back())) unknown.emplace(keys.back(), &kernel);
    }
    obtain({unknown.begin(), unknown.end()});
    std::vector<kernel::Binary> binaries;
    binaries.reserve(keys.size());
    for (const Hash& key : keys) binaries.push_back(known_.at(key));
    return binaries;
  }

  Counts counts() const override { return counts_; }

 private:
  using Wanted = std::pair<Hash, const kernel::Kernel*>;

  void obtain(const std::vector<Wanted>& wanted) {
    struct Found {
      kernel::Binary binary;
      bool compiled = false;
    };
    std::vector<Found> found(wanted.size());
    std::vector<std::unique_ptr<LlvmBackend>> backends(workers_.count());
    workers_.for_each(std::ssize(wanted), [&](int64_t index, int worker) {
      const auto backend = [&]() -> const LlvmBackend& {
        if (!backends[worker]) backends[worker] = std::make_unique<LlvmBackend>(target_);
        return *backends[worker];
      };
      const auto& [key, kernel] = wanted[index];
      if (dump_) dump_(dump_name(*kernel) + ".ll", backend().source(*kernel));
      if (std::optional<kernel::Binary> cached = cache_.find(key)) {
        found[index] = {std::move(*cached), false};
      } else {
        found[index] = {backend().compile(*kernel), true};
        cache_.store(key, found[index].binary);
      }
    });

    const int compiled_before = counts_.compiled;
    for (size_t index = 0; index < wanted.size(); ++index) {
      known_[wanted[index].first] = std::move(found[index].binary);
      ++(found[index].compiled ? counts_.compiled : counts_.cached);
    }
    if (counts_.compiled == compiled_before) return;
    cache_.trim();
    backends.clear();
    os::release_free_memory();
  }

  const target::Target target_;
  Workers& workers_;
  const KernelCache cache_;
  const Dump dump_;
  std::map<Hash, kernel::Binary> known_;
  Counts counts_;
};

}  // namespace

std::unique_ptr<kernel::Toolchain> open_cpu_toolchain(const target::Target& target, Workers& workers, Options options) {
  return std::make_unique<CpuToolchain>(target, workers, std::move(options));
}

}  // namespace sfumato::toolchain
