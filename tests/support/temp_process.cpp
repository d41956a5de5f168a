#include "support/temp_process.h"

#include <fcntl.h>
#include <pty.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <utility>

#include "base/error.h"

namespace sfumato::test {
namespace {

/// The end that we read, and the end that the child writes.
std::array<int, 2> open_channel(std::optional<int> terminal_width) {
  std::array<int, 2> ends{};
  if (terminal_width) {
    const winsize size{.ws_row = 24, .ws_col = static_cast<unsigned short>(*terminal_width)};
    ensure(openpty(&ends[0], &ends[1], nullptr, nullptr, &size) == 0, "cannot open a terminal");
  } else {
    ensure(pipe(ends.data()) == 0, "cannot open a pipe");
  }
  for (int end : ends) fcntl(end, F_SETFD, FD_CLOEXEC);
  return ends;
}

/// `env` sets the variables, finds the program and reports a missing one.
std::vector<std::string> words_of(const Command& command, const std::filesystem::path& hub_home) {
  std::vector<std::string> words = {"env"};
  for (const char* name :
       {"HF_ENDPOINT", "HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE", "HF_TOKEN", "HUGGING_FACE_HUB_TOKEN", "HF_TOKEN_PATH",
        "HF_HUB_DISABLE_IMPLICIT_TOKEN", "HF_HUB_DOWNLOAD_TIMEOUT", "TRANSFORMERS_OFFLINE"}) {
    words.insert(words.end(), {"-u", name});
  }
  words.insert(words.end(), {"HF_HUB_OFFLINE=1", "HF_HOME=" + hub_home.string()});
  if (command.terminal_width) words.emplace_back("TERM=xterm");
  for (const auto& [name, value] : command.environment) words.push_back(fmt::format("{}={}", name, value));
  words.insert(words.end(), command.arguments.begin(), command.arguments.end());
  return words;
}

}  // namespace

TempProcess::TempProcess(const Command& command) {
  const auto [ours, theirs] = open_channel(command.terminal_width);
  errors_ = ours;

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, (folder_ / "out").c_str(), O_WRONLY | O_CREAT, 0600);
  posix_spawn_file_actions_adddup2(&actions, theirs, STDERR_FILENO);
  if (!command.directory.empty()) posix_spawn_file_actions_addchdir_np(&actions, command.directory.c_str());

  std::vector<std::string> words = words_of(command, folder_ / "huggingface");
  std::vector<char*> arguments;
  arguments.reserve(words.size() + 1);
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);

  const int error = posix_spawnp(&id_, arguments[0], &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  close(theirs);
  ensure(error == 0, "cannot start {}: {}", command.arguments.at(0), std::strerror(error));
}

TempProcess::~TempProcess() {
  if (id_ != 0) {
    kill();
    waitpid(id_, nullptr, 0);
  }
  close(errors_);
}

bool TempProcess::read_more_errors() {
  std::array<char, 4096> buffer;
  const ssize_t count = TEMP_FAILURE_RETRY(read(errors_, buffer.data(), buffer.size()));
  if (count > 0) error_text_.append(buffer.data(), count);
  return count > 0;
}

bool TempProcess::wait_for_error_text(std::string_view text) {
  while (error_text_.find(text) == std::string::npos) {
    if (!read_more_errors()) return false;
  }
  return true;
}

void TempProcess::interrupt() const {
  if (id_ != 0) ::kill(id_, SIGINT);
}

void TempProcess::kill() const {
  if (id_ != 0) ::kill(id_, SIGKILL);
}

Outcome TempProcess::wait() {
  ensure(id_ != 0, "the process has been waited for");
  while (read_more_errors()) {
  }
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(id_, &status, 0));
  id_ = 0;
  return {WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status), folder_.read("out"), error_text_};
}

}  // namespace sfumato::test
