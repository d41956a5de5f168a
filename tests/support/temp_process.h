#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "support/temp_folder.h"

namespace sfumato::test {

struct Command {
  /// The program, which is looked for on PATH, and its arguments.
  std::vector<std::string> arguments;
  /// Set on top of this process's environment, in which the hub is offline and has an empty home of its own. So no
  /// program reaches the network, or the user's models and token, unless its test says where to.
  std::map<std::string, std::string> environment;
  /// Empty for this process's.
  std::filesystem::path directory;
  /// Makes standard error a terminal of this many columns.
  std::optional<int> terminal_width;
};

struct Outcome {
  /// As a shell reports it: 128 + N after signal N, and 127 if there is no such program.
  int status = 0;
  std::string out;
  std::string err;
};

/// A child process, killed on destruction if it still runs.
class TempProcess {
 public:
  explicit TempProcess(const Command& command);
  ~TempProcess();
  TempProcess(const TempProcess&) = delete;
  TempProcess& operator=(const TempProcess&) = delete;

  /// Waits for `text` on standard error. False if the process closes that first.
  bool wait_for_error_text(std::string_view text);
  /// As Ctrl-C does.
  void interrupt() const;
  /// As `kill -9` does.
  void kill() const;
  Outcome wait();
  int id() const { return id_; }

 private:
  bool read_more_errors();

  TempFolder folder_;
  int id_ = 0;
  int errors_ = -1;
  std::string error_text_;
};

inline Outcome run(const Command& command) { return TempProcess(command).wait(); }

}  // namespace sfumato::test
