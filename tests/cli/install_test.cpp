#include <regex>
#include <sstream>

#include "cli/user.h"
#include "os/environment.h"

namespace sfumato::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

/// Someone who has run `cmake --install`.
class Installed : public User {
 protected:
  void SetUp() override {
    // By component, which spares the manifest of a real installation; and staged, which catches absolute folders too.
    for (const char* component : {"program", "local"}) {
      const Outcome outcome =
          run({.arguments = {SFUMATO_CMAKE, "--install", SFUMATO_BUILD_DIR, "--prefix", "/", "--component", component},
               .environment = {{"DESTDIR", elsewhere.path()}}});
      ASSERT_EQ(outcome.status, 0) << outcome.err;
    }
  }

  /// What a shell prints for `script`, in which $SHARE is the installed folder of that name.
  Outcome in_shell(const Words& shell, const std::string& script) const {
    return run({.arguments = shell + Words{"-c", script},
                .environment = {{"SHARE", elsewhere / "share"}, {"HOME", elsewhere.path()}},
                .directory = here.path()});
  }

  static bool is_absent(const Outcome& shell) {
    EXPECT_FALSE(shell.status == 127 && os::environment_variable("CI") == "true") << "CI must have every shell";
    return shell.status == 127;
  }

  std::string bash_offers(const std::string& words) const {
    const Outcome outcome =
        in_shell({"bash"}, "source $SHARE/bash-completion/completions/sfumato; COMP_WORDS=(sfumato " + words + R"sh()
        compopt() { echo FILES; }
        COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
        _sfumato sfumato "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
        printf '%s ' "${COMPREPLY[@]}")sh");
    EXPECT_EQ(outcome.err, "");
    return outcome.out;
  }
};

TEST_F(Installed, DrawsFromAnyFolderAndHasItsNotices) {
  succeed(generate("demo"));
  const std::string expected = here.read("out.png");
  Command installed = command(generate("demo") + Words{"-o", "installed.png"});
  installed.arguments[0] = elsewhere / "bin/sfumato";
  EXPECT_EQ(run(installed).status, 0);
  EXPECT_TRUE(here.read("installed.png") == expected);
  EXPECT_THAT(run({.arguments = {installed.arguments[0], "inspect", "demo"}}).out,
              HasSubstr((std::filesystem::canonical(elsewhere.path()) / "share/sfumato/demo/unet").string()));
  EXPECT_THAT(elsewhere.files(),
              testing::IsSupersetOf({"share/doc/sfumato/LICENSE", "share/doc/sfumato/NOTICE",
                                     "share/doc/sfumato/licenses/clip", "share/doc/sfumato/hub.md"}));
}

TEST_F(Installed, BashCompletesEveryFlagInTheHelp) {
  const std::regex flag("[ ,](--[a-z0-9_-]+)");
  for (const std::string name : {"generate", "inspect", "devices", "bench", "verify", "build"}) {
    const std::string help = succeed({name, "--help"}).out;
    EXPECT_THAT(help, AllOf(HasSubstr("Example"), HasSubstr("  sfumato " + name)));
    const std::string offered = bash_offers(name + " --");
    for (std::sregex_iterator match(help.begin(), help.end(), flag), end; match != end; ++match) {
      EXPECT_THAT(offered, HasSubstr(match->str(1) + " ")) << name;
    }
  }
  EXPECT_EQ(bash_offers("''"), "generate inspect devices bench verify build tune convert compare serve completion ");
  EXPECT_EQ(bash_offers("generate --sampler eu"), "euler euler-a ");
  EXPECT_EQ(bash_offers("generate --weights = b"), "bf16 ");
  EXPECT_EQ(bash_offers("generate -m mi"), "FILES\n ");
  here.write("deep blue.safetensors", "");
  EXPECT_EQ(bash_offers("generate -m de"), "FILES\ndemo deep blue.safetensors ");
  EXPECT_EQ(bash_offers("inspect ''"), "FILES\n ");
  EXPECT_EQ(bash_offers("generate --steps ''"), " ");
  EXPECT_EQ(bash_offers("completion z"), "zsh ");
}

TEST_F(Installed, EveryValueOnOfferIsAccepted) {
  for (const std::string flag :
       {"--sampler", "--schedule", "--rng", "--weights", "--precision", "--preset", "--prediction"}) {
    std::istringstream offered(bash_offers("generate " + flag + " ''"));
    int count = 0;
    for (std::string value; offered >> value; ++count) {
      // For a GPU, which needs none to be here, since a CPU refuses f16.
      const Words words = flag == "--precision" && value == "f16"
                              ? Words{"build", "-m", "absent", "--target", "metal", "-o", "out"}
                              : generate("absent");
      EXPECT_THAT(run(command(words + Words{flag, value})).err, HasSubstr("absent does not exist")) << value;
    }
    EXPECT_GT(count, 0) << flag;
  }
}

TEST_F(Installed, FishCompletes) {
  here.write("mine.safetensors", "");
  const Outcome outcome = in_shell({"fish", "--no-config"}, R"(source $SHARE/fish/vendor_completions.d/sfumato.fish
      for line in ben 'bench --prof' 'generate --schedule k' 'generate -m mi' 'bench -m de' 'devices --s' \
          'generate --steps mi'
        complete -C "sfumato $line" | cut -f1
      end)");
  if (is_absent(outcome)) GTEST_SKIP() << "fish is not installed";
  EXPECT_THAT(outcome.out, testing::StartsWith("bench\n--profile\nkarras\nmine.safetensors\ndemo\n"));
  EXPECT_THAT(outcome.out, AllOf(Not(HasSubstr("--seed")), Not(testing::ContainsRegex("mine.*\n.*mine"))));
  EXPECT_EQ(outcome.err, "");
}

TEST_F(Installed, ZshCompletes) {
  here.write("mine.safetensors", "");
  // zsh completes only on a terminal. A function stands in for the program, to show what each line became.
  const Outcome outcome = in_shell({"zsh", "-f"}, R"sh(zmodload zsh/zpty
      zpty shell zsh -f -i
      zpty -w shell 'fpath=($SHARE/zsh/site-functions $fpath); autoload compinit; compinit -u -D'
      zpty -w shell 'sfumato() { echo "<$*>" }'
      zpty -w shell $'sfumato ben\t--prof\t--schedule k\t--weights=b\t-m mi\t--model de\t; exit'
      zpty -r shell)sh");
  if (is_absent(outcome)) GTEST_SKIP() << "zsh is not installed";
  EXPECT_THAT(outcome.out,
              HasSubstr("<bench --profile --schedule karras --weights=bf16 -m mine.safetensors --model demo>"));
}

}  // namespace
}  // namespace sfumato::test
