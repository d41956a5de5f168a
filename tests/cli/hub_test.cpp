#include <chrono>

#include "cli/console.h"
#include "cli/user.h"
#include "support/loopback_hub.h"

namespace sfumato::test {
namespace {

namespace fs = std::filesystem;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

class ByName : public User {
 protected:
  ByName() { hub.publish("me/files", {{"small-sd1.safetensors", shared().read(model())}}); }

  void publish_folder(const std::string& repository, const fs::path& folder) {
    Tree tree;
    for (const auto& entry : fs::recursive_directory_iterator(folder)) {
      if (entry.is_regular_file()) tree[entry.path().lexically_relative(folder)] = shared().read(entry);
    }
    hub.publish(repository, tree);
  }

  Command online(const Words& words) const {
    Command result = command(words);
    result.environment.insert({{"HF_ENDPOINT", hub.endpoint()}, {"HF_HOME", home.path()}, {"HF_HUB_OFFLINE", "0"}});
    return result;
  }

  Outcome ends_with_status(int status, const Words& words) const {
    Outcome outcome = run(online(words));
    EXPECT_EQ(outcome.status, status) << outcome.err;
    return outcome;
  }

  /// The PNG file, text and all.
  std::string drawn(const Words& words) const {
    ends_with_status(0, words);
    return here.read("out.png");
  }

  const std::string file = "me/files/small-sd1.safetensors";
  LoopbackHub hub;
  TempFolder home;
};

TEST_F(ByName, AFileDrawsAsItDoesFromDisk) {
  const std::string expected = drawn(generate());
  EXPECT_THAT(hub.requests(), IsEmpty());
  EXPECT_TRUE(drawn(generate(file)) == expected);

  const size_t requests = hub.requests().size();
  Command offline = online(generate(file));
  offline.environment["HF_HUB_OFFLINE"] = "1";
  EXPECT_EQ(run(offline).status, 0);
  EXPECT_EQ(hub.requests().size(), requests);
}

TEST_F(ByName, ARepositoryDrawsAsItsFolderDoes) {
  publish_folder("me/xl-1.0", model("small-sdxl", "folder"));
  publish_folder("me/vae", model("small-sd1", "folder") + "/vae");
  fs::create_directory_symlink(model("small-sdxl", "folder"), elsewhere / "xl-1.0");
  const Words local = generate(elsewhere / "xl-1.0");
  EXPECT_TRUE(drawn(generate("me/xl-1.0") + Words{"--vae", "me/vae"}) ==
              drawn(local + Words{"--vae", model("small-sd1", "folder") + "/vae"}));
  EXPECT_THAT(hub.take_downloads(), Not(Contains("vae/diffusion_pytorch_model.safetensors")));
  EXPECT_TRUE(drawn(generate("me/xl-1.0")) == drawn(local));
}

TEST_F(ByName, EveryCommandTakesOne) {
  publish_folder("me/sd-turbo", model("small-sd1", "folder"));
  const Outcome inspected = ends_with_status(0, {"inspect", "me/sd-turbo", "--json"});
  EXPECT_THAT(inspected.out, testing::AllOf(testing::StartsWith("{"), HasSubstr("\"sd1\""), HasSubstr("\"turbo\"")));
  EXPECT_THAT(inspected.err, testing::AllOf(HasSubstr("Downloading "), HasSubstr("Downloaded 100%")));
  ends_with_status(0, {"bench", "-m", file, "--steps", "1"});
  ends_with_status(0, {"verify", "-m", file, "-W", "16", "-H", "16"});
}

TEST_F(ByName, TheHubHearsNothingOfPathsOrMistakes) {
  const auto refusal = [&](const Words& words) { return ends_with_status(2, words).err; };
  EXPECT_THAT(refusal(generate("models/foo.safetensors")), HasSubstr("models/foo.safetensors does not exist"));
  EXPECT_THAT(refusal({"generate", "-p", "a fox"}), HasSubstr("-m stable-diffusion-v1-5/stable-diffusion-v1-5"));
  EXPECT_THAT(refusal({"generate", "-p", "a fox"}), HasSubstr("-m demo"));
  EXPECT_THAT(refusal(generate(hub.endpoint() + "/me/files")), HasSubstr("is a URL"));
  for (const Words& flag :
       {Words{"--vae", "absent.safetensors"}, {"--device", "tpu"}, {"-o", "absent/out.png"}, {"--steps", "0"}}) {
    EXPECT_THAT(refusal(generate(file) + flag), HasSubstr(flag[1]));
  }
  EXPECT_THAT(refusal({"bench", "-m", file, "--steps", "0"}), HasSubstr("--steps"));

  here.write(file, shared().read(model()));
  ends_with_status(0, generate(file));
  EXPECT_THAT(refusal(generate("me/flies")), HasSubstr("me/flies does not exist"));
  EXPECT_THAT(hub.requests(), IsEmpty());
}

TEST_F(ByName, AStoppedDownloadLeavesNothingThatLooksWholeAndResumes) {
  const auto expect_only_a_part = [&] {
    EXPECT_THAT(home.files(), ElementsAre(testing::EndsWith(".lock"), testing::EndsWith(".incomplete")));
  };
  hub.upset("small-sd1", {Trouble::Stall, Trouble::Stall});
  TempProcess killed(online(generate(file)));
  ASSERT_TRUE(killed.wait_for_error_text("Downloaded "));
  killed.kill();
  EXPECT_EQ(killed.wait().status, 137);
  expect_only_a_part();

  Command on_terminal = online(generate(file));
  on_terminal.terminal_width = 100;
  TempProcess interrupted(on_terminal);
  ASSERT_TRUE(interrupted.wait_for_error_text("Downloading ["));
  const auto pressed = std::chrono::steady_clock::now();
  interrupted.interrupt();
  EXPECT_EQ(interrupted.wait().status, 130);
  EXPECT_LT(std::chrono::steady_clock::now() - pressed, std::chrono::seconds(2));
  expect_only_a_part();

  EXPECT_TRUE(drawn(generate(file)) == drawn(generate()));
  const auto resumed = testing::MatchesRegex("small-sd1.safetensors [0-9]+-");
  EXPECT_THAT(hub.take_downloads(), ElementsAre("small-sd1.safetensors", resumed, resumed));
}

TEST(DownloadBar, LeavesWhatWasResumedOutOfTheSpeed) {
  const api::Download download{.bytes = 512 << 20, .total = 1024 << 20, .resumed = 412 << 20};
  EXPECT_EQ(cli::progress_line(download, 10, 80),
            "Downloading [========        ] 512.0 MiB/1.00 GiB  10.0 MiB/s  0:51 left");
}

}  // namespace
}  // namespace sfumato::test
