#pragma once

#include "pipeline/request.h"
#include "web/fields.h"

namespace sfumato::web {

/// From the `Request` of sfumato.d.ts. Fails on a setting that is not one of those.
pipeline::Request read_request(Fields fields);

}  // namespace sfumato::web
