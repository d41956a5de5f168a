#include "cli/console.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/byte_count.h"
#include "os/terminal.h"

namespace sfumato::cli {
namespace {

using api::Phase;
using os::kEraseToEndOfLine;

constexpr std::chrono::milliseconds kRedrawInterval{100};

/// A failure to write here has nowhere to be reported.
void write_error(std::string_view text) { os::write_text(os::Stream::Error, text); }

std::string title_of(const api::Progress& progress) {
  const std::string which =
      progress.images > 1 ? fmt::format(" {}/{}", std::min(progress.image + 1, progress.images), progress.images) : "";
  const std::string pass = progress.passes > 1 ? fmt::format(", pass {}/{}", progress.pass + 1, progress.passes) : "";
  switch (progress.phase) {
    case Phase::Compile: return "Compiling";
    case Phase::Load: return "Loading";
    case Phase::Probe: return "Probing";
    case Phase::Text: return "Encoding";
    case Phase::Sample: return "Sampling" + which + pass;
    case Phase::Decode: return "Decoding" + which;
    case Phase::EncodeImage: return "Encoding the picture";
    case Phase::Upscale: return "Upscaling" + which;
    case Phase::Check: return "Checking" + which;
  }
  return {};
}

std::string clock_time(double seconds) {
  const int64_t whole = std::llround(seconds);
  if (whole < 3600) return fmt::format("{}:{:02}", whole / 60, whole % 60);
  return fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

std::string figures_of(const api::Progress& progress, double seconds) {
  const bool sampling = progress.phase == Phase::Sample;
  std::string text =
      sampling ? fmt::format("{:>{}}/{}", progress.step, std::to_string(progress.steps).size(), progress.steps)
               : fmt::format("{:3.0f}%", 100 * progress.fraction);
  if (progress.fraction <= 0 || seconds <= 0) return text;
  if (sampling) {
    const double rate = progress.fraction * progress.steps / seconds;
    text += fmt::format("  {:.{}f} it/s", rate, rate < 0.1 ? 3 : 2);
  }
  return text + fmt::format("  {} left", clock_time(seconds * (1 - progress.fraction) / progress.fraction));
}

double fraction_of(const api::Download& download) {
  return download.total == 0 ? 1 : static_cast<double>(download.bytes) / static_cast<double>(download.total);
}

/// The bar leaves `figures_columns` whatever the figures' length, so that it stays still as they change.
std::string bar_line(std::string_view title, double fraction, std::string_view figures, int figures_columns,
                     int columns) {
  constexpr int kLongestBar = 40;
  constexpr int kShortestBar = 5;
  std::string line = fmt::format("{:<9} ", title);
  const int length = std::min(kLongestBar, columns - static_cast<int>(line.size()) - figures_columns);
  if (length >= kShortestBar) {
    const auto filled = static_cast<size_t>(std::clamp(fraction, 0.0, 1.0) * length);
    line += fmt::format("[{:<{}}] ", std::string(filled, '='), length);
  }
  line += figures;
  return line.substr(0, std::max(columns - 1, 0));
}

}  // namespace

std::string printable(std::string_view text) {
  const std::string valid = api::repair_utf8(text);
  std::string result;
  for (size_t at = 0; at < valid.size(); ++at) {
    const auto byte = static_cast<unsigned char>(valid[at]);
    if (byte == 0xC2 && static_cast<unsigned char>(valid[at + 1]) < 0xA0) {
      result += fmt::format("\\u{:04x}", static_cast<unsigned char>(valid[++at]));
    } else if ((byte < ' ' && byte != '\n' && byte != '\t') || byte == 0x7F) {
      result += fmt::format("\\x{:02x}", byte);
    } else {
      result += valid[at];
    }
  }
  return result;
}

std::string progress_line(const api::Progress& progress, double seconds, int columns) {
  constexpr int kFiguresColumns = 38;
  return bar_line(title_of(progress), progress.fraction, figures_of(progress, seconds), kFiguresColumns, columns);
}

std::string progress_line(const api::Download& download, double seconds, int columns, std::string_view title) {
  constexpr int kFiguresColumns = 52;
  std::string figures = fmt::format("{}/{}", format_bytes(download.bytes), format_bytes(download.total));
  if (download.bytes > download.resumed && seconds >= 1) {
    const double rate = static_cast<double>(download.bytes - download.resumed) / seconds;
    figures += fmt::format("  {}/s  {} left", format_bytes(static_cast<uint64_t>(rate)),
                           clock_time(static_cast<double>(download.total - download.bytes) / rate));
  }
  return bar_line(title, fraction_of(download), figures, kFiguresColumns, columns);
}

std::string progress_line(const api::Tuned& tuned, int columns) {
  constexpr int kFiguresColumns = 44;
  int tried = 0;
  for (const auto& standing : tuned.standings) tried += standing.tried;
  const std::string state = tuned.standings.size() < tuned.subjects
                                ? fmt::format("timing the defaults, {}/{}", tuned.standings.size(), tuned.subjects)
                                : fmt::format("{:.2f}x so far  {} tried", tuned.before() / tuned.after(), tried);
  return bar_line("Tuning", tuned.seconds / tuned.budget,
                  fmt::format("{}  {} left", state, clock_time(std::max(tuned.budget - tuned.seconds, 0.0))),
                  kFiguresColumns, columns);
}

void Console::say(std::string_view line) {
  clear_bar();
  write_error(printable(line) + "\n");
}

void Console::show(const api::Message& message) {
  say(message.kind == api::Message::Kind::Warning ? "warning: " + message.text : message.text);
}

void Console::show(const api::Progress& progress) {
  const Clock::time_point now = Clock::now();
  const bool entered =
      !last_ || progress.phase != last_->phase || (progress.phase == Phase::Sample && progress.pass != last_->pass);
  if (entered || progress.image != last_->image) phase_began_ = now;
  last_ = progress;
  if (!entered && now - drawn_ < kRedrawInterval) return;
  drawn_ = now;

  if (const std::optional<int> columns = os::terminal_width(os::Stream::Error)) {
    const double seconds = std::chrono::duration<double>(now - phase_began_).count();
    draw_bar(progress_line(progress, seconds, *columns));
  } else if (entered) {
    say(title_of(progress) + "...");
  }
}

void Console::show(const api::Download& download) {
  // Configs come and go in an instant.
  constexpr uint64_t kWorthShowing = 64 << 10;
  if (download.total >= kWorthShowing) show_bytes(download, "Downloading", "Downloaded");
}

void Console::show_written(uint64_t bytes, uint64_t total) {
  show_bytes({.bytes = bytes, .total = total}, "Writing", "Written");
}

void Console::show_bytes(const api::Download& download, std::string_view doing, std::string_view done) {
  const Clock::time_point now = Clock::now();
  const bool entered = !last_download_ || download.total != last_download_->total;
  if (entered) phase_began_ = now;
  const auto tenths = [](const api::Download& state) { return static_cast<int>(10 * fraction_of(state)); };
  const bool passed_tenth = !entered && tenths(download) > tenths(*last_download_);
  last_download_ = download;
  if (!entered && !passed_tenth && now - drawn_ < kRedrawInterval) return;
  drawn_ = now;

  if (const std::optional<int> columns = os::terminal_width(os::Stream::Error)) {
    draw_bar(progress_line(download, std::chrono::duration<double>(now - phase_began_).count(), *columns, doing));
  } else if (passed_tenth) {
    say(fmt::format("{} {}%", done, 10 * tenths(download)));
  }
}

void Console::show(const api::Tuned& tuned) {
  constexpr int kWithoutBar = 56;
  const int tenths = static_cast<int>(10 * tuned.seconds / tuned.budget);
  if (const std::optional<int> columns = os::terminal_width(os::Stream::Error)) {
    draw_bar(progress_line(tuned, *columns));
  } else if (std::exchange(tuning_tenths_, tenths) != tenths) {
    say(progress_line(tuned, kWithoutBar));
  }
}

void Console::draw_bar(std::string_view line) {
  write_error(fmt::format("\r{}{}", line, kEraseToEndOfLine));
  bar_visible_ = true;
}

void Console::clear_bar() {
  if (bar_visible_) write_error(fmt::format("\r{}", kEraseToEndOfLine));
  bar_visible_ = false;
}

}  // namespace sfumato::cli
