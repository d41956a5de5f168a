#include "os/child.h"

#include <spawn.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <system_error>
#include <thread>
#include <vector>

#include "base/error.h"

namespace sfumato::os {

Child::Child(std::span<const char* const> arguments, const std::string& variable) {
  std::vector<const char*> words(arguments.begin(), arguments.end());
  words.push_back(nullptr);
  std::vector<const char*> environment{variable.c_str()};
  for (char** entry = environ; *entry != nullptr; ++entry) environment.push_back(*entry);
  environment.push_back(nullptr);
  const int error = posix_spawn(&id_, "/proc/self/exe", nullptr, nullptr, const_cast<char**>(words.data()),
                                const_cast<char**>(environment.data()));
  if (error != 0)
    fail(Fault::Environment, "cannot start a second process: {}.", std::generic_category().message(error));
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

void end_with_parent() { prctl(PR_SET_PDEATHSIG, SIGKILL); }

}  // namespace sfumato::os
