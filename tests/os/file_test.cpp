#include "os/file.h"

#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>

#include "os/descriptor.h"
#include "os/terminal.h"
#include "support/fails.h"
#include "support/temp_folder.h"

namespace sfumato::os {
namespace {

namespace fs = std::filesystem;
using test::Fails;
using testing::ElementsAre;
using testing::IsEmpty;

std::span<const std::byte> bytes(std::string_view text) { return std::as_bytes(std::span(text)); }

std::string read(const ByteSource& file, uint64_t offset, size_t count) {
  std::string text(count, '?');
  file.read(offset, std::as_writable_bytes(std::span(text)));
  return text;
}

class Files : public testing::Test {
 protected:
  test::TempFolder folder_;
};

TEST_F(Files, ReadPastFourGibibytesUnderAnyName) {
  const fs::path path = folder_.write("модель 灯.bin", "start");
  fs::resize_file(path, (uint64_t{1} << 32) + 2);
  const auto file = open_file(path);
  EXPECT_EQ(file->name(), path.string());
  EXPECT_EQ(file->size(), 4294967298);
  EXPECT_EQ(read(*file, 1, 4), "tart");
  EXPECT_EQ(read(*file, uint64_t{1} << 32, 2), std::string(2, '\0'));
}

TEST_F(Files, OnlyRegularOnesOpen) {
  ASSERT_EQ(mkfifo((folder_ / "pipe").c_str(), 0600), 0);
  EXPECT_THAT([&] { open_file(folder_ / "absent"); }, Fails(Fault::Input, "absent: No such file"));
  EXPECT_THAT([&] { open_file(folder_.path()); }, Fails(Fault::Input, "not a folder"));
  EXPECT_THAT([&] { open_file(folder_ / "pipe"); }, Fails(Fault::Input, "a pipe"));
  for (const char* name : {"absent", "", "pipe"}) EXPECT_EQ(try_read_file(folder_ / name), std::nullopt);
}

TEST_F(Files, ShrinkingIsAnError) {
  const auto file = open_file(folder_.write("model", "0123456789"));
  fs::resize_file(folder_ / "model", 4);
  EXPECT_THAT([&] { read(*file, 0, 10); }, Fails(Fault::Environment, "model shrank"));
}

TEST_F(Files, ReadWhole) {
  for (const size_t size : {0, 1, 4096, 10000}) {
    EXPECT_EQ(try_read_file(folder_.write("file", std::string(size, 'x'))), std::vector(size, std::byte{'x'}));
  }
}

TEST_F(Files, AppearOnlyWhenCommitted) {
  const fs::path path = folder_.write("out", "old");
  AtomicFile(path).write(bytes("abandoned"));
  AtomicFile file(path);
  file.write(bytes("new, "));
  file.write(bytes("in parts"));
  EXPECT_EQ(folder_.read("out"), "old");
  file.commit();
  EXPECT_EQ(folder_.read("out"), "new, in parts");
  EXPECT_THAT(folder_.files(), ElementsAre("out"));
}

TEST_F(Files, ReplacingKeepsLinksAndPermissions) {
  const auto owner_only = fs::perms::owner_read | fs::perms::owner_write;
  fs::permissions(folder_.write("real/out", "old"), owner_only);
  fs::create_symlink("real/out", folder_ / "link");
  write_atomically(folder_ / "link", bytes("new"));
  EXPECT_TRUE(fs::is_symlink(folder_ / "link"));
  EXPECT_EQ(folder_.read("real/out"), "new");
  EXPECT_EQ(fs::status(folder_ / "real/out").permissions(), owner_only);
}

TEST_F(Files, APipeIsWrittenToNotReplaced) {
  const fs::path pipe = folder_ / "pipe";
  ASSERT_EQ(mkfifo(pipe.c_str(), 0600), 0);
  check_writable(pipe);
  const Descriptor reader(open(pipe.c_str(), O_RDONLY | O_NONBLOCK));
  write_atomically(pipe, bytes("png"));
  std::string received(4, '.');
  EXPECT_EQ(::read(reader.number(), received.data(), received.size()), 3);
  EXPECT_EQ(received, "png.");
  EXPECT_TRUE(fs::is_fifo(pipe));
}

TEST_F(Files, OnlyOneOfTwoWritersTakesAName) {
  AtomicFile slower(folder_ / "out");
  slower.write(bytes("slower"));
  EXPECT_TRUE(write_if_absent(folder_ / "out", bytes("faster")));
  EXPECT_FALSE(slower.commit_if_absent());
  EXPECT_FALSE(write_if_absent(folder_ / "out", bytes("later")));
  EXPECT_EQ(folder_.read("out"), "faster");
}

TEST_F(Files, WritabilityIsKnownInAdvance) {
  check_writable(folder_ / "out.png");
  check_writable(folder_ / std::string(255, 'x'));
  EXPECT_THAT(folder_.files(), IsEmpty());
  EXPECT_THAT([&] { check_writable(folder_ / "absent/out.png"); }, Fails(Fault::Input, "that its folder exists"));
  EXPECT_THAT([&] { check_writable(folder_ / "absent/"); }, Fails(Fault::Input, "cannot write"));
  EXPECT_THAT([&] { check_writable(""); }, Fails(Fault::Input, "cannot write"));
  EXPECT_THAT([&] { check_writable(folder_.path()); }, Fails(Fault::Input, "not a folder"));
  EXPECT_THAT([&] { check_writable(folder_ / std::string(256, 'x')); }, Fails(Fault::Input, "shorter"));
}

using FilesDeathTest = Files;

TEST_F(FilesDeathTest, AKillLeavesTheOldFile) {
  const fs::path path = folder_.write("out", "old");
  const auto die_while_writing = [&] {
    AtomicFile file(path);
    file.write(bytes("half"));
    std::raise(SIGKILL);
  };
  EXPECT_EXIT(die_while_writing(), testing::KilledBySignal(SIGKILL), "");
  EXPECT_EQ(folder_.read("out"), "old");
  const bool has_unnamed_files =
      static_cast<bool>(Descriptor(open(folder_.path().c_str(), O_TMPFILE | O_WRONLY, 0600)));
  EXPECT_EQ(folder_.files().size(), has_unnamed_files ? 1 : 2);
}

TEST_F(FilesDeathTest, RunningOutOfRoomLeavesTheOldFile) {
  const fs::path path = folder_.write("out", "old");
  const auto overflow = [&] {
    catch_interrupts();
    const rlimit limit{1000, 1000};
    setrlimit(RLIMIT_FSIZE, &limit);
    const auto write = [&] { write_atomically(path, std::vector<std::byte>(2000)); };
    _exit(testing::Value(write, Fails(Fault::Environment, "out: File too large")) ? 0 : 1);
  };
  EXPECT_EXIT(overflow(), testing::ExitedWithCode(0), "");
  EXPECT_EQ(folder_.read("out"), "old");
  EXPECT_THAT(folder_.files(), ElementsAre("out"));
}

}  // namespace
}  // namespace sfumato::os
