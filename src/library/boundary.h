#pragma once

#include <sfumato/sfumato.h>

#include <memory>
#include <string_view>

#include "base/error.h"

// The way out of each C function.
namespace sfumato::library {

/// Keeps the message of the exception that is being handled, for `sfumato_last_error`.
sfumato_status record_failure() noexcept;

template <typename Work>
sfumato_status guarded(const Work& work) noexcept {
  try {
    work();
    return SFUMATO_OK;
  } catch (...) {
    return record_failure();
  }
}

template <typename Pointee>
Pointee& required(Pointee* pointer, std::string_view name) {
  if (pointer == nullptr) fail(Fault::Input, "`{}` is null. It is needed.", name);
  return *pointer;
}

/// Hands over the unique_ptr that `make` returns, or else null.
template <typename Made, typename Make>
sfumato_status hand_over(Made** result, std::string_view name, const Make& make) noexcept {
  return guarded([&] {
    required(result, name) = nullptr;
    *result = make().release();
  });
}

}  // namespace sfumato::library
