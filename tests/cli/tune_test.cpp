#include <fmt/core.h>

#include <csignal>
#include <fstream>
#include <nlohmann/json.hpp>
#include <thread>

#include "cli/user.h"

namespace sfumato::test {
namespace {

using nlohmann::json;
using testing::HasSubstr;
using testing::Not;

class Tuner : public User {
 protected:
  Tuner() { cache = elsewhere / "cache"; }

  static Words tune(const std::string& budget) {
    return {"tune", "-m", model(), "-W", "16", "-H", "16", "--budget", budget};
  }
  static Words small(const Words& words) { return words + Words{"-W", "16", "-H", "16"}; }

  std::vector<json> records() const {
    std::vector<json> all;
    for (const auto& entry : std::filesystem::directory_iterator(cache / "tuning")) {
      std::ifstream file(entry.path());
      for (std::string line; entry.path().extension() == ".jsonl" && std::getline(file, line);)
        all.push_back(json::parse(line));
    }
    return all;
  }

  /// Stops the process that does the work while it tries a candidate, and returns its number.
  int stop_in_an_attempt(const TempProcess& watcher) const {
    for (int tries = 0; tries < 6000; ++tries) {
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
      if (!exists(cache / "tuning/attempt")) continue;
      int worker = 0;
      std::ifstream(fmt::format("/proc/{0}/task/{0}/children", watcher.id())) >> worker;
      if (worker <= 0) continue;
      kill(worker, SIGSTOP);
      std::this_thread::sleep_for(std::chrono::milliseconds(50));
      if (exists(cache / "tuning/attempt")) return worker;
      kill(worker, SIGCONT);
    }
    throw std::runtime_error("no candidate was tried");
  }

  int count_of(const std::string& outcome) const {
    return static_cast<int>(
        std::ranges::count_if(records(), [&](const json& record) { return record["outcome"] == outcome; }));
  }
};

TEST_F(Tuner, SurvivesACrashAndGoesOnAfterCtrlC) {
  TempProcess first(command(tune("1h") + Words{"--json"}));
  kill(stop_in_an_attempt(first), SIGKILL);
  ASSERT_TRUE(first.wait_for_error_text("A candidate crashed, hung or did not compile"));
  EXPECT_THAT(run(command(tune("1s"))).err, HasSubstr("another `sfumato tune` is running"));
  kill(stop_in_an_attempt(first), SIGCONT);
  first.interrupt();
  const Outcome interrupted = first.wait();
  EXPECT_EQ(interrupted.status, 130);
  const json report = json::parse(interrupted.out);
  EXPECT_EQ(report["untimed"], 0);
  EXPECT_EQ(count_of("default"), report["kernels"].size());
  EXPECT_EQ(count_of("failed"), 1);

  // One that is still at work when the budget ends is given up, but not condemned.
  TempProcess second(command(tune("5s")));
  stop_in_an_attempt(second);
  const Outcome finished = second.wait();
  EXPECT_EQ(finished.status, 0) << finished.err;
  EXPECT_THAT(finished.out, HasSubstr("Before"));
  EXPECT_EQ(count_of("default"), report["kernels"].size());
  EXPECT_EQ(count_of("failed"), 1);

  // One that hangs is. The watcher is told to wait a second for it, rather than half a minute.
  TempProcess third(command(tune("1h")));
  stop_in_an_attempt(third);
  const std::string attempt = elsewhere.read("cache/tuning/attempt");
  elsewhere.write("cache/tuning/attempt", "0 1 " + attempt.substr(attempt.find('{')));
  ASSERT_TRUE(third.wait_for_error_text("A candidate crashed, hung or did not compile"));
  third.interrupt();
  EXPECT_EQ(third.wait().status, 130);
  EXPECT_EQ(count_of("failed"), 2);
}

TEST_F(Tuner, RecordsAreUsedUnaskedAndNeverStopABuild) {
  const json untuned = json::parse(succeed(small(generate()) + Words{"--json"}).out);
  const json record{{"version", 1},
                    {"op", "conv 3x3 4 to 64, f16 weights, f32 factors"},
                    {"shape", {1, 2, 2}},
                    {"device", untuned["device"]},
                    {"target", untuned["target"]},
                    {"schedule", "matmul rows=3 depth=2 row_tiles=5 panels=7"},
                    {"outcome", "kept"},
                    {"seconds", 1},
                    {"speedup", 2}};
  create_directories(cache / "tuning");
  std::ofstream(cache / "tuning/mine.jsonl") << "{\"version\": 1, \"op\n" << record;

  const auto follows_record = [&](const Words& words) {
    const TempFolder dump;
    const Outcome outcome = succeed(small(words) + Words{"--dump", dump.path(), "--json"});
    return std::pair(dump.read("denoiser/07-schedules.txt").find(record["schedule"]) != std::string::npos, outcome);
  };
  const auto [is_followed, outcome] = follows_record(generate());
  EXPECT_TRUE(is_followed);
  EXPECT_THAT(outcome.err, HasSubstr("Ignoring 1 tuning record that cannot be read"));
  EXPECT_FALSE(follows_record(generate() + Words{"--no-tuning"}).first);
  EXPECT_THAT(succeed(small(generate()) + Words{"--threads", "7"}).err, HasSubstr("are for other devices"));

  succeed({"build", "-m", model(), "-o", "package"});
  remove_all(cache / "tuning");
  const auto [is_packaged, from_package] = follows_record(generate("package"));
  EXPECT_TRUE(is_packaged);
  EXPECT_EQ(json::parse(from_package.out)["kernels_compiled"], 0);
  EXPECT_THAT(from_package.err, Not(HasSubstr("lacks the kernel")));
}

TEST_F(Tuner, RefusesABudgetWithNoUnit) {
  for (const char* budget : {"10", "0s", "-1m", "m", "1d", "nans", "9999h", "1m30"}) {
    const Outcome outcome = run(command(tune(budget)));
    EXPECT_EQ(outcome.status, 2) << budget;
    EXPECT_THAT(outcome.err, HasSubstr("such as 90s, 10m or 1h30m")) << budget;
  }
}

}  // namespace
}  // namespace sfumato::test
