#include "base/error.h"
#include "os/system.h"

namespace sfumato::os {

void fail_out_of_memory(uint64_t bytes) {
  fail(Fault::Environment, "out of memory: the system refused {} MiB. Close other programs, or make a smaller image.",
       ((bytes - 1) >> 20) + 1);
}

}  // namespace sfumato::os
