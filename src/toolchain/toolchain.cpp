#include "toolchain/toolchain.h"

#include <fmt/core.h>

#include <map>

#include "kernel/kernel.h"
#include "os/memory.h"
#include "toolchain/kernel_cache.h"
#include "toolchain/translator.h"

namespace sfumato::toolchain {
namespace {

class CachingToolchain final : public kernel::Toolchain {
 public:
  CachingToolchain(target::Target target, Workers& workers, Options options)
      : target_(std::move(target)),
        identity_(
            fmt::format("{} {} {}", SFUMATO_TOOLCHAIN_REVISION, target_.name, make_translator(target_)->identity())),
        workers_(workers),
        cache_(std::move(options.cache), options.cache_limit_bytes),
        dump_(std::move(options.dump)) {}

  std::vector<kernel::Binary> build(std::span<const kernel::Kernel> kernels) override {
    std::map<Hash, const kernel::Kernel*> unknown;
    std::vector<Hash> keys;
    for (const kernel::Kernel& kernel : kernels) {
      keys.push_back(hash_of(identity_ + fingerprint(kernel).hex()));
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
    std::vector<std::unique_ptr<Translator>> translators(workers_.count());
    workers_.for_each(std::ssize(wanted), [&](int64_t index, int worker) {
      const auto translator = [&]() -> const Translator& {
        if (!translators[worker]) translators[worker] = make_translator(target_);
        return *translators[worker];
      };
      const auto& [key, kernel] = wanted[index];
      if (dump_) dump_(dump_name(*kernel) + translator().extension(), translator().source(*kernel));
      if (std::optional<kernel::Binary> cached = cache_.find(key)) {
        found[index] = {std::move(*cached), false};
      } else {
        found[index] = {translator().compile(*kernel), true};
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
    translators.clear();
    os::release_free_memory();
  }

  const target::Target target_;
  const std::string identity_;
  Workers& workers_;
  const KernelCache cache_;
  const Dump dump_;
  std::map<Hash, kernel::Binary> known_;
  Counts counts_;
};

}  // namespace

std::unique_ptr<kernel::Toolchain> open_toolchain(const target::Target& target, Workers& workers, Options options) {
  return std::make_unique<CachingToolchain>(target, workers, std::move(options));
}

}  // namespace sfumato::toolchain
