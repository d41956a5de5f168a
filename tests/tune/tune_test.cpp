// The tuner runs real kernels here, but by a made-up clock, so that nothing depends on this machine's speed.

#include <gmock/gmock.h>

#include <fstream>
#include <sstream>

#include "schedule/parameters.h"
#include "schedule/space.h"
#include "support/backends.h"
#include "support/examples.h"
#include "tune/tuner.h"

namespace sfumato::tune {
namespace {

using runtime::BufferView;
using testing::Each;
using testing::ElementsAre;
using testing::Field;

/// A launch takes what `cost` says. If that is zero, it does nothing.
class ClockedDevice final : public runtime::Device {
 public:
  using Cost = std::function<double(bool is_default, size_t binary_bytes)>;
  ClockedDevice(runtime::Device& real, Cost cost) : real_(real), cost_(std::move(cost)) {}

  std::string description() const override { return "Test CPU"; }
  const target::Target& target() const override { return real_.target(); }
  uint64_t available_memory() const override { return real_.available_memory(); }
  std::unique_ptr<runtime::Buffer> allocate(uint64_t bytes) override { return real_.allocate(bytes); }
  void upload(std::span<const std::byte> bytes, BufferView to) override { real_.upload(bytes, to); }
  void download(BufferView from, std::span<std::byte> to) override { real_.download(from, to); }
  bool idle() override { return real_.idle(); }

  std::unique_ptr<runtime::LoadedKernel> load(std::span<const std::byte> binary) override {
    if (!default_) default_ = hash_of(binary);
    return std::make_unique<Kernel>(real_.load(binary), hash_of(binary) == *default_, binary.size());
  }
  void launch(const runtime::LoadedKernel& loaded, std::span<const BufferView> buffers,
              std::span<const int64_t> arguments, runtime::TaskRange tasks) override {
    const auto& kernel = static_cast<const Kernel&>(loaded);
    const double cost = cost_(kernel.is_default, kernel.bytes);
    if (cost > 0) real_.launch(*kernel.real, buffers, arguments, tasks);
    seconds += std::max(cost, 0.001);
  }

  double seconds = 0;

 private:
  struct Kernel final : runtime::LoadedKernel {
    Kernel(std::unique_ptr<runtime::LoadedKernel> given, bool usual, size_t size)
        : real(std::move(given)), is_default(usual), bytes(size) {}
    std::unique_ptr<runtime::LoadedKernel> real;
    bool is_default;
    size_t bytes;
  };

  runtime::Device& real_;
  Cost cost_;
  std::optional<Hash> default_;
};

class Tuning : public testing::Test {
 protected:
  static test::Example linear(Shape size) {
    test::RandomGraph g(1, DType::F32);
    const graph::NodeId result = g.biased(g.project(g.normal("x", size.with_channels(13)), 70));
    return std::move(g).example(result);
  }

  /// Returns the seconds that it took.
  double tune(const ClockedDevice::Cost& cost, double budget) {
    ClockedDevice device(*backend.device, cost);
    std::vector<Workload> workloads;
    add_workloads(compiler::compile(example.graph, device.target()), 20, workloads);
    Tuner tuner({device, *backend.toolchain, *backend.workers, example.weights, [&] { return device.seconds; }},
                device.description(), std::move(workloads), records,
                {[](const Record&) {}, [&](const Record& record) { measured.push_back(record); }}, budget);
    while (!tuner.advance()) continue;
    standings = tuner.standings();
    return device.seconds;
  }

  std::string chosen_at(Shape size) const {
    const compiler::Compilation made = compiler::compile(linear(size).graph, backend.device->target());
    const schedule::Problem problem{made.graph, made.fusions[0], backend.device->target()};
    return to_string(
        records.choose(problem, schedule::default_schedule(problem.graph, problem.fusion, problem.target)));
  }

  std::string lines() const {
    std::string text;
    for (const Record& record : measured) text += to_line(record);
    return text;
  }

  static std::string stored() {
    return (std::stringstream() << std::ifstream(SFUMATO_TEST_DIR "/tune/version-1.jsonl").rdbuf()).str();
  }

  const test::Backend backend = test::native_backend("cpu:x86-64", 1);
  const test::Example example = linear({2, 8, 8});
  Records records{"cpu:x86-64", "Test CPU"};
  std::vector<Record> measured;
  std::vector<Standing> standings;
};

double by_size(bool /*is_default*/, size_t bytes) { return bytes * 1e-5; }

TEST_F(Tuning, FindsWhatIsFasterAndTheResultStaysRight) {
  tune(by_size, 8);
  ASSERT_EQ(standings.size(), 1);
  EXPECT_EQ(standings[0].runs, 20);
  // The default's is not the shortest code, and what is within 2% of the best is a draw.
  EXPECT_LT(standings[0].after, standings[0].before) << lines();
  EXPECT_THAT(measured, Each(Field(&Record::seconds, testing::Gt(standings[0].after / 1.02)))) << lines();
  EXPECT_EQ(chosen_at({2, 8, 8}), standings[0].schedule);

  compiler::Options options;
  follow(std::make_shared<Records>(records), backend.device->target(), options);
  test::Loaded tuned(backend, example, options);
  EXPECT_NE(fingerprint(tuned.compilation.kernels[0]),
            fingerprint(test::Loaded(backend, example).compilation.kernels[0]));
  EXPECT_LE(test::relative_error(tuned.run(), example.expected().at("out")), 2e-5);
}

TEST_F(Tuning, KeepsToItsBudgetAndGoesOnFromItsRecords) {
  EXPECT_THAT(tune(by_size, 1), testing::DoubleNear(1, 0.1));
  const size_t first_run = measured.size();

  records = Records("cpu:x86-64", "Test CPU");
  records.read(lines());
  tune(by_size, 1);
  std::set<std::string> distinct;
  for (const Record& record : measured) distinct.insert(to_string(record.schedule));
  EXPECT_GT(measured.size(), first_run);
  EXPECT_EQ(distinct.size(), measured.size());
}

TEST_F(Tuning, NoiseAndDriftCrownNothingSlower) {
  std::mt19937 random(1);
  int launches = 0;
  tune(
      [&](bool is_default, size_t) {
        const double drift = 1 + 0.5 * std::sin(++launches / 40.0);
        return (is_default ? 0.01 : 0.011) * drift * (1 + 0.3 * (random() % 1000) / 1000);
      },
      100);
  EXPECT_GT(measured.size(), 10);
  EXPECT_THAT(measured, Each(Field(&Record::outcome, testing::Ne(Outcome::Kept))));
}

TEST_F(Tuning, AFastWrongScheduleIsNeverKept) {
  tune([](bool is_default, size_t) { return is_default ? 0.01 : 0; }, 2);
  EXPECT_THAT(measured, testing::Contains(Field(&Record::outcome, Outcome::Wrong)));
  EXPECT_EQ(records.winners(), "");
}

TEST_F(Tuning, ReadsVersion1AndWritesItAlike) {
  const Records::Ignored ignored = records.read(stored());
  EXPECT_THAT((std::array{ignored.damaged, ignored.stale, ignored.foreign}), ElementsAre(0, 0, 2));
  EXPECT_EQ(records.histories().size(), 3);
  std::istringstream winners(records.winners());
  for (std::string line; std::getline(winners, line);) EXPECT_THAT(stored(), testing::HasSubstr(line + "\n"));
  EXPECT_EQ(std::ranges::count(records.winners(), '\n'), 2);
  Records on_gpu("cuda:sm_86", std::nullopt);
  on_gpu.read(stored());
  EXPECT_EQ(std::ranges::count(on_gpu.winners(), '\n'), 2);
}

TEST_F(Tuning, ARecordGuidesNearbySizesOnly) {
  const std::string usual = chosen_at({2, 8, 8});
  records.read(stored());
  const std::string kept = "matmul rows=4 depth=320 row_tiles=21 panels=64";
  EXPECT_THAT((std::array{chosen_at({2, 8, 8}), chosen_at({2, 12, 16}), chosen_at({2, 32, 32})}),
              ElementsAre(kept, kept, usual));
}

TEST_F(Tuning, AWinnerOverAnEarlierReleasesDefaultIsSetAsideAndTunedAgain) {
  const std::string usual = chosen_at({2, 8, 8});
  std::string older = stored();
  older.replace(older.find("rows=6 depth=320"), 16, "rows=6 depth=160");
  records.read(older);
  EXPECT_THAT((std::array{chosen_at({2, 8, 8}), chosen_at({2, 12, 16})}), Each(usual));

  // A package keeps what it takes to tell.
  const std::string packaged = records.winners();
  records = {"cpu:x86-64", "Test CPU"};
  records.read(packaged);
  EXPECT_EQ(chosen_at({2, 8, 8}), usual);

  tune([](bool is_default, size_t) { return is_default ? 0.01 : 0.02; }, 0.2);
  ASSERT_FALSE(measured.empty());
  EXPECT_EQ(measured.front().outcome, Outcome::Default);
  records = {"cpu:x86-64", "Test CPU"};
  records.read(older + lines());
  EXPECT_EQ(records.winners(), "");
}

TEST_F(Tuning, PassesOverBadLinesAndKeepsTheRest) {
  const auto changed = [](const std::string& from, const std::string& to) {
    std::string line = stored().substr(0, stored().find('\n'));
    return line.replace(line.find(from), from.size(), to) + "\r\n";
  };
  const Records::Ignored ignored =
      records.read("\xEF\xBB\xBF" + changed("0.002", "0.003") + "\r\n" + changed("}", "") + changed("[2,", "[0,") +
                   changed("0.002", "0") + "[]\n" + changed("\"version\": 1", "\"version\": 2") +
                   changed("rows=6", "rows=6000") + changed("matmul", "magic") + changed("Test CPU", "Another"));
  EXPECT_THAT((std::array{ignored.damaged, ignored.stale, ignored.foreign}), ElementsAre(4, 3, 1));
  EXPECT_EQ(records.histories().begin()->second.default_seconds, 0.003);
}

TEST_F(Tuning, ARecordThatIsNotLegalIsIgnored) {
  const std::string usual = chosen_at({2, 8, 8});
  for (const schedule::Schedule& misfit :
       {schedule::Schedule(schedule::Winograd{}), schedule::Schedule(schedule::TiledMatmul{})}) {
    records.add({{"linear 13 to 70, f32 weights, f32 factors", {2, 8, 8}}, "", "", misfit, Outcome::Kept});
    EXPECT_EQ(chosen_at({2, 8, 8}), usual);
  }
}

TEST(Space, EveryDefaultIsLegalAndEachNeighbourCompiles) {
  for (const char* preset : {"cpu:x86-64", "cpu:x86-64-v4", "cuda:sm_86", "webgpu", "metal"}) {
    target::Target target = target::find_preset(preset).value();
    target.core_cache_bytes *= 16;
    std::vector<Workload> workloads;
    for (const char* name : {"feed_forward", "self_attention", "upsampler"}) {
      const Precision precision = target.is_gpu() ? Precision::Half : Precision::Single;
      add_workloads(compiler::compile(test::pattern(name).at({1, 8, 8}).graph, target, {.precision = precision}), 1,
                    workloads);
    }
    for (const Workload& workload : workloads) {
      SCOPED_TRACE(workload.subject.op + " on " + preset);
      const schedule::Problem problem{workload.graph, workload.fusion, target};
      const schedule::Schedule usual = schedule::default_schedule(workload.graph, workload.fusion, target);
      EXPECT_TRUE(is_legal(problem, usual));
      for (const schedule::Schedule& other : neighbours(problem, usual)) {
        EXPECT_EQ(to_string(schedule::parse_schedule(to_string(other)).value()), to_string(other));
        EXPECT_GT(estimated_cost(problem, other), 0);
        EXPECT_NE(make_contender(workload, target, other), nullptr);
      }
    }
  }
}

}  // namespace
}  // namespace sfumato::tune
