#include "os/child.h"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <system_error>
#include <thread>
#include <vector>

#include "base/error.h"
#include "os/system.h"

// macOS declares it in no header.
extern "C" char** environ;

namespace sfumato::os {

Child::Child(std::span<const char* const> arguments, const std::string& variable) {
  std::vector<const char*> words(arguments.begin(), arguments.end());
  words.push_back(nullptr);
  std::vector<const char*> environment{variable.c_str()};
  for (char** entry = environ; *entry != nullptr; ++entry) environment.push_back(*entry);
  environment.push_back(nullptr);
  pid_t started = 0;
  const int error = posix_spawn(&started, own_program().c_str(), nullptr, nullptr, const_cast<char**>(words.data()),
                                const_cast<char**>(environment.data()));
  if (error != 0)
    fail(Fault::Environment, "cannot start a second process: {}.", std::generic_category().message(error));
  id_ = started;
}

Child::~Child() {
  kill();
  if (id_ != 0) waitpid(id_, nullptr, 0);
}

std::optional<int> Child::poll() {
  std::this_thread::sleep_for(std::chrono::milliseconds(50));
  int status = 0;
  const int ended = waitpid(id_, &status, WNOHANG);
  if (ended == 0) return std::nullopt;
  id_ = 0;
  // Whoever started this process may have had it ignore its children, which loses their status.
  if (ended < 0) return 0;
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

void Child::interrupt() const {
  if (id_ != 0) ::kill(id_, SIGUSR1);
}

void Child::kill() const {
  if (id_ != 0) ::kill(id_, SIGKILL);
}

}  // namespace sfumato::os
