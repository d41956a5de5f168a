#include "os/process.h"

#include <unistd.h>

namespace sfumato::os {

int64_t process_id() { return getpid(); }

std::vector<std::string> program_arguments(int count, const char* const* given) { return {given, given + count}; }

}  // namespace sfumato::os
