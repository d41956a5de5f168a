#include "api/tuning_watch.h"

#include <algorithm>
#include <chrono>
#include <sstream>
#include <utility>

#include "api/tuning_records.h"
#include "base/error.h"
#include "os/child.h"
#include "os/environment.h"
#include "os/file.h"
#include "os/growing_file.h"

namespace sfumato::api {
namespace {

namespace fs = std::filesystem;

constexpr const char* kWatchedVariable = "SFUMATO_WATCHED";

fs::path attempt_file() { return tuning_folder() / "attempt"; }

/// With how long ago it was written.
std::optional<std::pair<Attempt, double>> read_attempt() {
  const auto bytes = os::try_read_file(attempt_file());
  std::error_code gone;
  const fs::file_time_type written = fs::last_write_time(attempt_file(), gone);
  if (!bytes || gone) return std::nullopt;
  std::istringstream text(std::string(reinterpret_cast<const char*>(bytes->data()), bytes->size()));
  Attempt attempt;
  text >> attempt.spent >> attempt.patience >> std::ws;
  std::getline(text, attempt.record);
  if (attempt.record.empty()) return std::nullopt;
  return std::pair(attempt, std::chrono::duration<double>(fs::file_time_type::clock::now() - written).count());
}

void forget_attempt() {
  std::error_code none;
  fs::remove(attempt_file(), none);
}

int run_watched(std::span<const char* const> arguments, const Listener& listener) {
  os::Child child(arguments, std::string(kWatchedVariable) + "=1");
  // Each poll counts for at most this, so that a Ctrl-Z or a laptop's sleep is not taken for a hang.
  constexpr double kLongestPoll = 0.5;
  double age = 0;
  double silence = 0;
  for (;;) {
    if (const std::optional<int> status = child.poll()) return *status;
    if (listener.cancelled && listener.cancelled()) child.interrupt();
    const auto heard = read_attempt();
    const double earlier = std::exchange(age, heard ? heard->second : 0);
    silence = age > earlier ? silence + std::min(age - earlier, kLongestPoll) : 0;
    if (heard && silence > heard->first.patience) child.kill();
  }
}

}  // namespace

void Attempt::write() const {
  if (record.empty()) return forget_attempt();
  const std::string text = fmt::format("{} {} {}", spent, patience, record);
  os::write_atomically(attempt_file(), std::as_bytes(std::span(text)), os::Flush::Lazily);
}

std::optional<Attempt> Attempt::take() {
  auto left = read_attempt();
  forget_attempt();
  if (!left) return std::nullopt;
  left->first.spent += left->second;
  return left->first;
}

bool is_watched() { return os::environment_variable(kWatchedVariable).has_value(); }

int watch_tuning(std::span<const char* const> arguments, const Listener& listener) {
  const fs::path folder = tuning_folder();
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) {
    fail(Fault::Environment, "cannot make the folder '{}' for tuning records: {}. Set SFUMATO_CACHE to another.",
         folder.string(), error.message());
  }
  os::FileLock lock(folder / "lock");
  if (!lock.try_lock()) {
    fail(Fault::Environment, "another `sfumato tune` is running, and each would spoil the other's times. Wait for it.");
  }
  // One that a kill of both processes left says nothing against its schedule.
  forget_attempt();
  for (;;) {
    const int status = run_watched(arguments, listener);
    const bool was_stopped =
        status == static_cast<int>(Fault::Interrupted) || (listener.cancelled && listener.cancelled());
    if (!was_stopped && status != 0 && read_attempt()) continue;
    forget_attempt();
    if (was_stopped) return static_cast<int>(Fault::Interrupted);
    if (status < 128) return status;
    fail(Fault::Environment,
         "the tuning process was ended by signal {}, perhaps for want of memory. What it measured is kept; "
         "run it again, or with a smaller size.",
         status - 128);
  }
}

}  // namespace sfumato::api
