#include "api/types.h"

#include <random>
#include <utility>

#include "base/error.h"
#include "unicode/database.h"

namespace sfumato::api {

void Listener::check_cancelled() const {
  if (cancelled && cancelled()) fail(Fault::Interrupted, "Interrupted.");
}

void Listener::tell(Message::Kind kind, std::string text) const {
  if (message) message({kind, std::move(text)});
}

std::string_view version() { return SFUMATO_VERSION; }

uint64_t pick_seed() { return static_cast<uint32_t>(std::random_device()()); }

std::string repair_utf8(std::string_view bytes) { return unicode::repair_utf8(bytes); }

}  // namespace sfumato::api
