#include <gmock/gmock.h>
#include <pty.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <cstdlib>
#include <thread>

#include "os/environment.h"
#include "os/expendable_thread.h"
#include "os/memory.h"
#include "os/processor.h"
#include "os/terminal.h"
#include "os/thread_pool.h"
#include "support/fails.h"
#include "support/temp_folder.h"

namespace sfumato::os {
namespace {

using namespace std::chrono_literals;
using test::Fails;
using testing::ExitedWithCode;

constexpr uint64_t kMebibyte = uint64_t{1} << 20;

TEST(ThreadPool, RunsEachTaskOnceAndEachWorkerAlone) {
  for (const int threads : {1, 2, 5}) {
    ThreadPool pool(threads);
    ASSERT_EQ(pool.count(), threads);
    std::vector<std::atomic<int>> inside(threads);
    for (int call = 0; call < 2000; ++call) {
      std::vector<int> runs(call % 37);
      pool.for_each(std::ssize(runs), [&](int64_t index, int worker) {
        runs.at(index) += ++inside.at(worker);
        --inside[worker];
      });
      ASSERT_EQ(runs, std::vector(runs.size(), 1));
    }
  }
}

TEST(ThreadPool, WakesEverySleeper) {
  ThreadPool pool(4);
  for (int call = 0; call < 3; ++call) {
    std::this_thread::sleep_for(10ms);
    std::atomic<int> arrived = 0;
    pool.for_each(4, [&](int64_t, int worker) {
      arrived |= 1 << worker;
      while (arrived != 0b1111) std::this_thread::yield();
      if (worker != 0) std::this_thread::sleep_for(10ms);  // Puts the caller to sleep too.
    });
    EXPECT_EQ(arrived, 0b1111);
  }
}

TEST(ThreadPool, EachWorkerStartsOnItsOwnStretch) {
  ThreadPool pool(3);
  std::vector<int64_t> firsts(3, -1);
  std::atomic<int> started = 0;
  pool.for_each(30, [&](int64_t index, int worker) {
    if (firsts[worker] >= 0) return;
    firsts[worker] = index;
    ++started;
    while (started < 3) std::this_thread::yield();
  });
  EXPECT_THAT(firsts, testing::ElementsAre(0, 10, 20));
}

TEST(ThreadPool, PassesOnAFailureAndCarriesOn) {
  ThreadPool pool(3);
  const auto fail_early = [](int64_t index, int) {
    if (index >= 10) fail(Fault::Input, "task failed");
  };
  EXPECT_THAT([&] { pool.for_each(int64_t{1} << 40, fail_early); }, Fails(Fault::Input, "task failed"));
  std::atomic<int64_t> sum = 0;
  pool.for_each(100, [&](int64_t index, int) { sum += index; });
  EXPECT_EQ(sum, 4950);
}

/// A stand-in for /proc and /sys, on a machine with 8 GiB available.
class Limits : public testing::Test {
 protected:
  void SetUp() override { root_.write("proc/meminfo", "MemTotal: 16777216 kB\nMemAvailable:    8388608 kB\n"); }

  void use_version_2() {
    root_.write("proc/self/cgroup", "0::/user/job\n");
    root_.write("proc/self/mountinfo", "30 22 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw\n");
    root_.write("sys/fs/cgroup/user/job/cpu.max", "max 100000\n");
    root_.write("sys/fs/cgroup/user/job/memory.max", "max\n");
  }

  void use_version_1_in_a_container() {
    root_.write("proc/self/cgroup", "5:cpuset:/\n4:memory:/docker/a/job\n3:cpu,cpuacct:/docker/a\n");
    root_.write("proc/self/mountinfo",
                "31 22 0:27 /docker/a /sys/fs/cgroup/cpu,cpuacct ro - cgroup cgroup rw,cpu,cpuacct\n"
                "32 22 0:28 /docker/a /sys/fs/cgroup/memory ro - cgroup cgroup rw,memory\n");
    root_.write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
    root_.write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "-1\n");
    root_.write("sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n");
  }

  test::TempFolder root_;
  const int all_cores_ = usable_cores(root_.path());
};

TEST_F(Limits, Version2BindsFromAbove) {
  use_version_2();
  EXPECT_EQ(usable_cores(root_.path()), all_cores_);
  EXPECT_EQ(available_memory(root_.path()), 8192 * kMebibyte);

  root_.write("sys/fs/cgroup/user/cpu.max", "50000 100000\n");
  EXPECT_EQ(usable_cores(root_.path()), 1);
  root_.write("sys/fs/cgroup/user/cpu.max", "150000 100000\n");
  EXPECT_EQ(usable_cores(root_.path()), std::min(2, all_cores_));

  root_.write("sys/fs/cgroup/user/memory.max", "1000\n");
  root_.write("sys/fs/cgroup/user/memory.current", "900\n");
  root_.write("sys/fs/cgroup/user/memory.stat", "anon 400\ninactive_file 300\nactive_file 200\n");
  EXPECT_EQ(available_memory(root_.path()), 600);
}

TEST_F(Limits, Version1BindsInAContainer) {
  use_version_1_in_a_container();
  EXPECT_EQ(usable_cores(root_.path()), all_cores_);
  EXPECT_EQ(available_memory(root_.path()), 8192 * kMebibyte);

  root_.write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "100000\n");
  root_.write("sys/fs/cgroup/memory/job/memory.limit_in_bytes", "1000\n");
  root_.write("sys/fs/cgroup/memory/job/memory.usage_in_bytes", "900\n");
  root_.write("sys/fs/cgroup/memory/job/memory.stat", "inactive_file 1\ntotal_inactive_file 300\n");
  EXPECT_EQ(usable_cores(root_.path()), 1);
  EXPECT_EQ(available_memory(root_.path()), 400);
}

TEST(LimitsDeathTest, AffinityBinds) {
  const auto on_one_core = [] {
    cpu_set_t mask{};
    CPU_SET(sched_getcpu(), &mask);
    sched_setaffinity(0, sizeof mask, &mask);
    _exit(usable_cores());
  };
  EXPECT_EXIT(on_one_core(), ExitedWithCode(1), "");
}

TEST(Pages, AreZeroedAndAligned) {
  for (const auto& [bytes, alignment] : {std::pair<uint64_t, uint64_t>{1, 4096}, {3 * kMebibyte + 1, 2 * kMebibyte}}) {
    Pages first(bytes);
    const Pages pages = std::move(first);
    ASSERT_EQ(pages.size(), bytes);
    EXPECT_EQ(reinterpret_cast<uintptr_t>(pages.data()) % alignment, 0);
    EXPECT_EQ(std::count(pages.data(), pages.data() + bytes, std::byte{0}), bytes);
  }
  EXPECT_EQ(Pages(0).size(), 0);
}

TEST(Pages, CountWhileTheyLiveAndNoLonger) {
  const uint64_t before = peak_resident_memory();
  for (int i = 0; i < 8; ++i) {
    const Pages pages(64 * kMebibyte);
    std::fill_n(pages.data(), pages.size(), std::byte{1});
  }
  EXPECT_GE(peak_resident_memory(), 64 * kMebibyte);
  EXPECT_LT(peak_resident_memory(), before + 128 * kMebibyte);
}

TEST(Pages, RefusalIsTheEnvironmentsFault) {
  EXPECT_THAT([] { return Pages(uint64_t{1} << 60); }, Fails(Fault::Environment, "refused 1099511627776 MiB"));
  EXPECT_THAT([] { return Pages(~uint64_t{0}); }, Fails(Fault::Environment, "out of memory"));
}

/// The sanitizer would look for a type signature in front of the code.
__attribute__((no_sanitize("function"))) int call(const ExecutableCode& code) {
  return reinterpret_cast<int (*)()>(const_cast<void*>(code.data()))();
}

TEST(ExecutableCode, Runs) {
#if defined(__x86_64__)
  const std::array<uint8_t, 6> return_42 = {0xb8, 42, 0, 0, 0, 0xc3};
#else
  const std::array<uint32_t, 2> return_42 = {0x52800540, 0xd65f03c0};
#endif
  EXPECT_EQ(call(ExecutableCode(std::as_bytes(std::span(return_42)))), 42);
}

TEST(Processor, AgreesWithTheCompilersRuntime) {
#if defined(__x86_64__)
  EXPECT_EQ(x86_level() >= 3, __builtin_cpu_supports("x86-64-v3") != 0);
  EXPECT_EQ(x86_level() == 4, __builtin_cpu_supports("x86-64-v4") != 0);
  EXPECT_EQ(has_avx512_vnni(), __builtin_cpu_supports("avx512vnni") != 0);
  EXPECT_EQ(has_avx_vnni(), __builtin_cpu_supports("avxvnni") != 0);
#else
  EXPECT_EQ(x86_level(), 0);
#endif
  EXPECT_NE(processor_name(), "");
  EXPECT_EQ(core_cache_bytes() % 1024, 0);
}

TEST(Environment, PlacesTheCache) {
  setenv("HOME", "/home/user", 1);
  setenv("XDG_CACHE_HOME", "relative", 1);
  setenv("SFUMATO_CACHE", "", 1);
  EXPECT_EQ(cache_directory(), "/home/user/.cache/sfumato");
  setenv("XDG_CACHE_HOME", "/cache", 1);
  EXPECT_EQ(cache_directory(), "/cache/sfumato");
  setenv("SFUMATO_CACHE", "here", 1);
  EXPECT_EQ(cache_directory(), "here");
  for (const char* name : {"HOME", "XDG_CACHE_HOME", "SFUMATO_CACHE"}) unsetenv(name);
  EXPECT_EQ(cache_directory(), std::nullopt);
}

TEST(TerminalDeathTest, OneInterruptAsksAndTwoInsist) {
  const auto interrupt = [](int times) {
    catch_interrupts();
    for (int i = 0; i < times; ++i) std::raise(SIGINT);
    _exit(interrupted() ? 1 : 0);
  };
  EXPECT_EXIT(interrupt(0), ExitedWithCode(0), "");
  EXPECT_EXIT(interrupt(1), ExitedWithCode(1), "");
  EXPECT_EXIT(interrupt(2), ExitedWithCode(130), "");
}

TEST(ExpendableThreadDeathTest, TakesOnlyItsOwnAbort) {
  const auto abort_twice = [] {
    ExpendableThread thread;
    int runs = 0;
    const std::array survived{thread.run([&] { ++runs; }), thread.run(std::abort), thread.run([&] { ++runs; })};
    fmt::print(stderr, "{} {} {} {}\n", survived[0], survived[1], survived[2], runs);
    std::abort();
  };
  EXPECT_EXIT(abort_twice(), testing::KilledBySignal(SIGABRT), "true false false 1");
}

TEST(TerminalDeathTest, HasAWidthUnlessDumbOrRedirected) {
  const auto exit_with_width = [](const char* kind, Stream stream) {
    setenv("TERM", kind, 1);
    const winsize size{.ws_col = 57};
    int ours = 0, theirs = 0;
    openpty(&ours, &theirs, nullptr, nullptr, &size);
    dup2(theirs, STDOUT_FILENO);
    _exit(terminal_width(stream).value_or(0));
  };
  EXPECT_EXIT(exit_with_width("xterm", Stream::Output), ExitedWithCode(57), "");
  EXPECT_EXIT(exit_with_width("dumb", Stream::Output), ExitedWithCode(0), "");
  EXPECT_EXIT(exit_with_width("xterm", Stream::Error), ExitedWithCode(0), "");
}

}  // namespace
}  // namespace sfumato::os
