#include "api/devices.h"

#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "library/boundary.h"

namespace sfumato::library {
namespace {

class Devices : public sfumato_devices {
 public:
  Devices() : sfumato_devices{} {
    for (const api::DeviceInfo& device : list_.usable) {
      devices_.push_back({sizeof(sfumato_device), device.name.c_str(), kept(device.description), device.kind.c_str(),
                          device.available_memory, ""});
    }
    for (const api::UnavailableBackEnd& absent : list_.unavailable) {
      devices_.push_back({sizeof(sfumato_device), absent.name.c_str(), "", "", 0, kept(absent.reason)});
    }
    for (const sfumato_device& device : devices_) pointers_.push_back(&device);
    items = pointers_.data();
    count = pointers_.size();
  }

 private:
  /// Drivers and the loader say what they like.
  const char* kept(const std::string& text) { return texts_.emplace_back(api::repair_utf8(text)).c_str(); }

  const api::DeviceList list_ = api::list_devices();
  std::deque<std::string> texts_;
  std::vector<sfumato_device> devices_;
  std::vector<const sfumato_device*> pointers_;
};

}  // namespace
}  // namespace sfumato::library

using namespace sfumato::library;

sfumato_status sfumato_devices_list(sfumato_devices** devices) {
  return hand_over(devices, "devices", [] { return std::make_unique<Devices>(); });
}

void sfumato_devices_free(sfumato_devices* devices) { delete static_cast<Devices*>(devices); }
