#include "cli/outlet.h"

#include <cerrno>
#include <cstdio>
#include <system_error>

#include "base/error.h"
#include "os/terminal.h"

namespace sfumato::cli {

api::Listener Outlet::listener() {
  const auto tell = [this](const api::Message& message) {
    if (message.kind == api::Message::Kind::Warning) warnings_.push_back(message.text);
    console_.show(message);
  };
  return {.progress = [this](const api::Progress& progress) { console_.show(progress); },
          .message = tell,
          .cancelled = os::interrupted,
          .download = [this](const api::Download& download) { console_.show(download); }};
}

void Outlet::print(std::string_view text) {
  console_.clear_bar();
  if (os::write_text(os::Stream::Output, text)) return;
  fail(Fault::Environment, "cannot write to standard output: {}.", std::generic_category().message(errno));
}

}  // namespace sfumato::cli
