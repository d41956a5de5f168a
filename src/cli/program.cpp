#include "cli/program.h"

#include <exception>
#include <new>
#include <string>
#include <system_error>

#include "api/tuning_watch.h"
#include "base/error.h"
#include "cli/commands.h"
#include "os/graphics.h"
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
    const Arguments arguments = parse_arguments(argc, argv, program, extras);
    if (arguments.command == Command::Tune && !api::is_watched()) {
      return api::watch_tuning({argv, static_cast<size_t>(argc)}, {.cancelled = os::interrupted});
    }
    run(arguments, console, facilities);
    return 0;
  } catch (const Error& error) {
    return report_failure(console, error.fault(), error.what());
  } catch (const std::bad_alloc&) {
    return report_failure(console, Fault::Environment, "out of memory. Free some, or use a smaller size or batch.");
  } catch (const std::system_error& error) {
    return report_failure(console, Fault::Environment, error.what());
  } catch (const std::exception& error) {
    return report_failure(console, Fault::Internal, error.what());
  }
}

}  // namespace sfumato::cli
