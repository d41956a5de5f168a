#pragma once

#include "api/namesakes.h"

namespace sfumato::api {

/// Adds to the request the LoRAs and embeddings that the original's prompts call. The tag of a LoRA that is not found
/// is taken out of the prompt.
void gather_adapters(const pipeline::Record& record, Namesakes& namesakes, Request& request, const Listener& listener);

}  // namespace sfumato::api
