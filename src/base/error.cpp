#include "base/error.h"

#ifndef __cpp_exceptions
extern "C" [[noreturn]] __attribute__((import_module("sfumato"), import_name("fail"))) void sfumato_host_fail(
    int fault, const char* message, size_t length);
#endif

namespace sfumato {

void fail_with_message(Fault fault, const std::string& message) {
#ifdef __cpp_exceptions
  throw Error(fault, message);
#else
  sfumato_host_fail(static_cast<int>(fault), message.data(), message.size());
#endif
}

}  // namespace sfumato
