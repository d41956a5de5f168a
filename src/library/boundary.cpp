#include "library/boundary.h"

#include <string>

#include "api/failure.h"
#include "api/types.h"

namespace sfumato::library {
namespace {

static_assert(static_cast<int>(Fault::Environment) == SFUMATO_ERROR_ENVIRONMENT &&
              static_cast<int>(Fault::Input) == SFUMATO_ERROR_INPUT &&
              static_cast<int>(Fault::Internal) == SFUMATO_ERROR_INTERNAL &&
              static_cast<int>(Fault::Interrupted) == SFUMATO_CANCELLED);

thread_local std::string kept_message;
thread_local const char* last_message = "";

}  // namespace

sfumato_status record_failure() noexcept {
  try {
    const Error error = api::current_failure();
    // It may quote a path.
    kept_message = api::repair_utf8(error.what());
    last_message = kept_message.c_str();
    return static_cast<sfumato_status>(error.fault());
  } catch (...) {
    last_message = "out of memory.";
    return SFUMATO_ERROR_ENVIRONMENT;
  }
}

}  // namespace sfumato::library

const char* sfumato_last_error() { return sfumato::library::last_message; }
