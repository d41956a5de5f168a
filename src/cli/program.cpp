#include "cli/program.h"

#include <algorithm>
#include <string>
#include <vector>

#include "api/failure.h"
#include "api/tuning_watch.h"
#include "base/error.h"
#include "cli/commands.h"
#include "os/graphics.h"
#include "os/process.h"
#include "os/terminal.h"

namespace sfumato::cli {
namespace {

int report_failure(Console& console, Fault fault, const std::string& message) {
  if (fault == Fault::Interrupted) {
    console.say(message);
  } else if (fault == Fault::Internal) {
    console.say("internal error: " + message + "\nThis is a bug in Sfumato. Please report it with the command line.");
  } else {
    console.say("error: " + message);
  }
  return static_cast<int>(fault);
}

}  // namespace

int run_program(int argc, const char* const* argv, Program program, const api::Facilities& facilities,
                const ExtraCommands& extras) {
  Console console;
  try {
    os::catch_interrupts();
    os::quieten_graphics_drivers();
    const std::vector<std::string> given = os::program_arguments(argc, argv);
    std::vector<const char*> words(given.size());
    std::ranges::transform(given, words.begin(), [](const std::string& word) { return word.c_str(); });
    const Arguments arguments = parse_arguments(static_cast<int>(words.size()), words.data(), program, extras);
    if (arguments.command == Command::Tune && !api::is_watched()) {
      return api::watch_tuning(words, {.cancelled = os::interrupted});
    }
    run(arguments, console, facilities);
    return 0;
  } catch (...) {
    const Error error = api::current_failure();
    return report_failure(console, error.fault(), error.what());
  }
}

}  // namespace sfumato::cli
