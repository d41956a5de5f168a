#include <gmock/gmock.h>

#include "support/temp_process.h"

namespace sfumato {
namespace {

using testing::StartsWith;

test::Outcome check_includes(const std::filesystem::path& sources) {
  const std::string script = SFUMATO_TEST_DIR "/../cmake/CheckIncludes.cmake";
  return test::run({.arguments = {SFUMATO_CMAKE, "-DSFUMATO_SOURCE_DIR=" + sources.string(), "-P", script}});
}

/// What the check says of a small project with one file.
std::string verdict_on(const std::string& file, const std::string& header, const std::string& more_rows = "") {
  const test::TempFolder sources;
  sources.write("layers.txt", "base core\ngraph core\npasses core graph\nos host\napi host os passes\n" + more_rows);
  sources.write(file, "#include " + header + "\n");
  const test::Outcome outcome = check_includes(sources.path());
  return outcome.status == 0 ? "allowed" : outcome.err;
}

TEST(Includes, FollowTheLayers) {
  const test::Outcome outcome = check_includes(SFUMATO_TEST_DIR "/../src");
  EXPECT_EQ(outcome.status, 0) << outcome.err;
}

TEST(Includes, CheckAllowsWhatTheTableDoes) {
  EXPECT_EQ(verdict_on("passes/a.h", "\"graph/graph.h\""), "allowed");
  EXPECT_EQ(verdict_on("os/a.cpp", "<unistd.h>"), "allowed");
  EXPECT_EQ(verdict_on("api/a.cpp", "<filesystem>"), "allowed");
}

TEST(Includes, CheckFindsEachKindOfFault) {
  EXPECT_THAT(verdict_on("graph/a.h", "\"passes/a.h\""), StartsWith("graph/a.h: graph may not include"));
  EXPECT_THAT(verdict_on("graph/a.h", "\"graph/../os/a.h\""), StartsWith("graph/a.h: graph may not include"));
  EXPECT_THAT(verdict_on("graph/a.h", "<thread>"), StartsWith("graph/a.h: the core may not include"));
  EXPECT_THAT(verdict_on("graph/a.h", "<png.h>"), StartsWith("graph/a.h: the core may not include"));
  EXPECT_THAT(verdict_on("api/deep/a.cpp", "<sys/mman.h>"), StartsWith("api/deep/a.cpp: only os may include"));
  EXPECT_THAT(verdict_on("new/a.h", "<vector>"), StartsWith("new/a.h: its folder has no row"));
  EXPECT_THAT(verdict_on("os/a.h", "<vector>", "text core os\n"), StartsWith("layers.txt: text is core"));
  EXPECT_THAT(verdict_on("os/a.h", "<vector>", "a host b\nb host a\n"), StartsWith("layers.txt: a uses b"));
}

}  // namespace
}  // namespace sfumato
