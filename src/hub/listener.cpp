#include "hub/listener.h"

#include <algorithm>
#include <thread>

namespace sfumato::hub {

void Listener::wait(std::chrono::milliseconds time) const {
  constexpr std::chrono::milliseconds kSlice{50};
  for (; time.count() > 0; time -= kSlice) {
    check_cancelled();
    std::this_thread::sleep_for(std::min(time, kSlice));
  }
}

}  // namespace sfumato::hub
