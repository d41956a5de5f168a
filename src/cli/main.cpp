#include "cli/compare_command.h"
#include "cli/convert_command.h"
#include "cli/extra_command.h"
#include "cli/program.h"
#include "cli/serve_command.h"

int main(int argc, char** argv) {
  using namespace sfumato::cli;
  const ExtraCommands extras{
      // A row for each, in the order of the help.
      convert_command(),
      compare_command(),
      serve_command(),
  };
  return run_program(argc, argv, Program::Sfumato, sfumato::api::all_facilities(), extras);
}
