#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

#include "api/tune.h"
#include "api/types.h"

namespace sfumato::cli {

/// Valid UTF-8 with no control characters but newline and tab, so that text from a file cannot command a terminal.
std::string printable(std::string_view text);

/// Such as "Sampling [=====>    ] 12/20  0.31 it/s  0:26 left", in fewer than `columns` columns. `seconds` is how long
/// the progress so far has taken.
std::string progress_line(const api::Progress& progress, double seconds, int columns);

/// Such as "Downloading [==>   ] 512.0 MiB/1.99 GiB  20.0 MiB/s  1:16 left".
std::string progress_line(const api::Download& download, double seconds, int columns,
                          std::string_view title = "Downloading");

/// Such as "Tuning [==>   ] 1.08x so far  212 tried  7:12 left".
std::string progress_line(const api::Tuned& tuned, int columns);

/// Standard error: lines of text, and under them a progress bar. Away from a terminal, each phase gets a line instead,
/// and so does each tenth of a download, a conversion or a tuning budget.
class Console {
 public:
  ~Console() { clear_bar(); }

  void say(std::string_view line);
  void show(const api::Message& message);
  void show(const api::Progress& progress);
  void show(const api::Download& download);
  void show(const api::Tuned& tuned);
  /// Of a file or folder that is being written.
  void show_written(uint64_t bytes, uint64_t total);
  void clear_bar();

 private:
  using Clock = std::chrono::steady_clock;

  void show_bytes(const api::Download& download, std::string_view doing, std::string_view done);
  void draw_bar(std::string_view line);

  std::optional<api::Progress> last_;
  std::optional<api::Download> last_download_;
  Clock::time_point phase_began_;
  Clock::time_point drawn_;
  int tuning_tenths_ = -1;
  bool bar_visible_ = false;
};

}  // namespace sfumato::cli
