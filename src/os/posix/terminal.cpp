#include "os/terminal.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdio>

#include "base/error.h"
#include "os/environment.h"

namespace sfumato::os {
namespace {

constexpr int kUsualWidth = 80;

std::atomic<bool> interrupt_flag{false};
/// From a parent, which cannot know whether the terminal has told this process too.
std::atomic<bool> relayed_flag{false};
std::atomic<bool> termination_flag{false};
static_assert(std::atomic<bool>::is_always_lock_free, "a signal handler may touch nothing else");

void on_interrupt(int /*signal*/) {
  if (interrupt_flag.exchange(true)) _exit(static_cast<int>(Fault::Interrupted));
}

void on_relayed_interrupt(int /*signal*/) { relayed_flag = true; }

void on_termination(int /*signal*/) { termination_flag = true; }

}  // namespace

std::optional<int> terminal_width(Stream stream) {
  const int descriptor = stream == Stream::Output ? STDOUT_FILENO : STDERR_FILENO;
  if (isatty(descriptor) == 0 || environment_variable("TERM") == "dumb") return std::nullopt;
  winsize size{};
  return ioctl(descriptor, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : kUsualWidth;
}

bool write_text(Stream stream, std::string_view text) {
  std::FILE* const file = stream == Stream::Output ? stdout : stderr;
  return std::fwrite(text.data(), 1, text.size(), file) == text.size() && std::fflush(file) == 0;
}

void catch_interrupts() {
  struct sigaction action{};
  action.sa_handler = on_interrupt;
  action.sa_flags = SA_RESTART;
  sigaction(SIGINT, &action, nullptr);
  action.sa_handler = on_relayed_interrupt;
  sigaction(SIGUSR1, &action, nullptr);
  std::signal(SIGXFSZ, SIG_IGN);
}

bool interrupted() {
  return interrupt_flag.load(std::memory_order_relaxed) || relayed_flag.load(std::memory_order_relaxed);
}

void catch_termination() {
  struct sigaction action{};
  action.sa_handler = on_termination;
  action.sa_flags = SA_RESTART;
  sigaction(SIGTERM, &action, nullptr);
  std::signal(SIGPIPE, SIG_IGN);
}

bool asked_to_terminate() { return termination_flag.load(std::memory_order_relaxed); }

}  // namespace sfumato::os
