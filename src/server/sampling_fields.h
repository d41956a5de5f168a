#pragma once

#include "api/types.h"
#include "server/json.h"

namespace sfumato::server {

/// The fields that both dialects have: the prompts, seed, steps, guidance, sampler and schedule.
void read_sampling(const Field& body, api::Request& request);

/// One that is multiplied by others before any limit is checked.
int64_t read_count(const Field& field, int64_t most);

}  // namespace sfumato::server
