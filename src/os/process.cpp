#include "os/process.h"

#include <unistd.h>

namespace sfumato::os {

int64_t process_id() { return getpid(); }

}  // namespace sfumato::os
