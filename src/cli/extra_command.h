#pragma once

#include "api/facilities.h"
#include "cli/flags.h"
#include "cli/outlet.h"

namespace sfumato::cli {

/// A command that only `sfumato` has. Nothing but main.cpp names one, so the runner links none of their code. The
/// object keeps the values of the flags that are its own, and serves one command line.
class ExtraCommand {
 public:
  virtual ~ExtraCommand() = default;

  struct Heading {
    const char* word;
    const char* description;
    const char* examples;
  };
  virtual Heading heading() const = 0;
  /// All but --json, which every command has.
  virtual void add_flags(CommandLine& line, Draft& draft) = 0;
  /// Calls the readers of its flags, and fails on values that make no sense together.
  virtual void read_flags(const CommandLine& line, Draft& /*draft*/) { line.read_flags(); }
  /// Completes the request from what has been read.
  virtual void finish_flags(const CommandLine& line, Draft& draft) { finish_request_flags(line, draft); }
  /// Whether a command line with no model is refused.
  virtual bool needs_model() const { return true; }

  virtual void run(const Arguments& arguments, Outlet& outlet, const api::Facilities& facilities) = 0;
};

}  // namespace sfumato::cli
