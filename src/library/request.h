#pragma once

#include <sfumato/sfumato.h>

#include "api/studio.h"

namespace sfumato::library {

struct Asked {
  /// With its pixels, but with networks as the caller named them.
  api::Request request;
  api::Origins origins;
};

/// For one image. The listener is told how a mask was read.
Asked read_request(const sfumato_request* request, const api::Listener& listener);

}  // namespace sfumato::library
