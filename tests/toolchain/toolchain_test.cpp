#include <gmock/gmock.h>

#include <cmath>

#include "devices/cpu/cpu_device.h"
#include "kernel/builder.h"
#include "support/temp_folder.h"
#include "toolchain/cpu_toolchain.h"
#include "toolchain/kernel_cache.h"

namespace sfumato::toolchain {
namespace {

namespace fs = std::filesystem;
using testing::FieldsAre;

/// Writes 2^(first + step i) to element i, four to a task.
kernel::Kernel powers(float first, float step = 1) {
  kernel::Builder builder("powers");
  const kernel::Address out = builder.buffer("out", kernel::Space::Output, kernel::Scalar::F32);
  const kernel::Value index = builder.task() * 4;
  (out + index).store(exp2((to_float(index) + builder.iota(4)) * step + first));
  return builder.kernel();
}

class Toolchain : public testing::Test {
 protected:
  /// As a new process would.
  kernel::Toolchain::Counts build(const std::vector<kernel::Kernel>& kernels, const fs::path& cache) {
    const auto toolchain = open_cpu_toolchain(device_->target(), workers_, {.cache = cache});
    binaries_ = toolchain->build(kernels);
    return toolchain->counts();
  }

  std::vector<float> run_first(int64_t tasks = 1) {
    std::vector<float> values(4 * tasks);
    const auto out = device_->allocate(values.size() * sizeof(float));
    const runtime::BufferView view = runtime::BufferView::of(*out);
    device_->launch(*device_->load(binaries_.front()), {&view, 1}, {}, {0, tasks});
    device_->download(view, std::as_writable_bytes(std::span(values)));
    return values;
  }

  SerialWorkers workers_;
  std::unique_ptr<runtime::Device> device_ = devices::open_cpu(workers_);
  test::TempFolder folder_;
  std::vector<kernel::Binary> binaries_;
};

TEST_F(Toolchain, Exp2IsAsAccurateAsTheIRSays) {
  build({powers(-140, 0x1p-8F)}, {});
  const std::vector<float> values = run_first(266 * 64);
  for (size_t index = 0; index < values.size(); ++index) {
    const double exact = std::exp2(-140 + static_cast<double>(index) / 256);
    ASSERT_NEAR(values[index], exact, exact < 0x1p-126 ? 0x1p-126 : 3e-7 * exact) << index;
  }
}

TEST_F(Toolchain, CompilesEachDistinctKernelOnce) {
  EXPECT_THAT(build({powers(0), powers(1), powers(0)}, folder_.path()), FieldsAre(2, 0));
  EXPECT_THAT(build({powers(1), powers(2)}, folder_.path()), FieldsAre(1, 1));
  EXPECT_THAT(run_first(), testing::ElementsAre(2, 4, 8, 16));
}

TEST_F(Toolchain, KeepsTargetsApart) {
  for (const target::Target& target : target::presets()) {
    const auto toolchain = open_cpu_toolchain(target, workers_, {.cache = folder_.path()});
    toolchain->build(std::vector{powers(0)});
    EXPECT_THAT(toolchain->counts(), FieldsAre(1, 0)) << target.name;
  }
}

TEST_F(Toolchain, RebuildsADamagedEntry) {
  build({powers(1)}, folder_.path());
  const std::string foreign = folder_.read(folder_.files().front());
  fs::remove(folder_ / folder_.files().front());
  build({powers(0)}, folder_.path());
  const std::string name = folder_.files().front();
  const std::string whole = folder_.read(name);
  std::string flipped = whole;
  flipped[70] ^= 1;
  for (const std::string& damaged : {std::string(), whole.substr(0, whole.size() / 2), flipped, foreign}) {
    folder_.write(name, damaged);
    EXPECT_THAT(build({powers(0)}, folder_.path()), FieldsAre(1, 0));
    EXPECT_THAT(run_first(), testing::ElementsAre(1, 2, 4, 8));
    EXPECT_EQ(folder_.read(name), whole);
  }
}

TEST_F(Toolchain, WorksWhenTheCacheCannotBeWritten) {
  EXPECT_THAT(build({powers(0)}, folder_.write("a file", "") / "cache"), FieldsAre(1, 0));
  EXPECT_THAT(run_first(), testing::ElementsAre(1, 2, 4, 8));
}

TEST_F(Toolchain, DropsWhatWasUsedLongestAgoAndNothingOfAnyoneElses) {
  const KernelCache cache(folder_.path(), 2500);
  const kernel::Binary binary(1000);
  for (uint64_t key = 1; key <= 3; ++key) {
    cache.store({0, key}, binary);
    fs::last_write_time(folder_ / folder_.files().back(),
                        fs::file_time_type::clock::now() - std::chrono::hours(9 - key));
  }
  folder_.write("notes.txt", std::string(5000, 'x'));
  EXPECT_TRUE(cache.find({0, 1}));
  cache.trim();
  EXPECT_TRUE(cache.find({0, 1}));
  EXPECT_FALSE(cache.find({0, 2}));
  EXPECT_TRUE(cache.find({0, 3}));
  EXPECT_TRUE(fs::exists(folder_ / "notes.txt"));
}

}  // namespace
}  // namespace sfumato::toolchain
