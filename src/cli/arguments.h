#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "api/generate.h"
#include "api/repeat.h"
#include "api/types.h"

namespace sfumato::cli {

enum class Command : uint8_t { Help, Generate, Inspect, Devices, Bench, Verify, Build, Tune, Extra };

class ExtraCommand;
using ExtraCommands = std::vector<std::shared_ptr<ExtraCommand>>;

/// The runner has no `build` or `tune`. Unless told otherwise, it takes the model and the kernels from its own folder.
enum class Program : uint8_t { Sfumato, Runner };

/// A command line, understood.
struct Arguments {
  Command command = Command::Help;
  /// What Help prints: the usage, the version or a completion script.
  std::string help;
  /// `options.model` is also the file to inspect.
  api::Options options;
  /// For a site.
  std::vector<std::string> more_models;
  api::Request request;
  bool picked_seed = false;
  std::string output;
  bool json = false;
  bool profile = false;
  double budget_seconds = 600;
  /// The request has no pixels yet: they are in `filing.pictures`.
  api::Filing filing;
  /// With --from. Its settings are in the options and the request already, but its files are still to be found.
  std::optional<api::Original> original;
  api::Search search;
  /// What the user should be told of the command line.
  std::vector<api::Message> messages;
  /// Which, with Command::Extra.
  std::shared_ptr<ExtraCommand> extra;
};

/// Fails with Fault::Input on a command line that makes no sense.
Arguments parse_arguments(int argc, const char* const* argv, Program program = Program::Sfumato,
                          const ExtraCommands& extras = {});

}  // namespace sfumato::cli
