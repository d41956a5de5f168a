#pragma once

#include <string_view>
#include <vector>

#include "pipeline/pass.h"
#include "text/unicode.h"

namespace sfumato::pipeline {

/// Of edits that no step of these passes is left for, and of an AND where it is only a word. `prompt` is the request's,
/// without its LoRAs.
void warn_of_idle_syntax(std::string_view prompt, const Request& request, const std::vector<Pass>& passes,
                         const text::Unicode& unicode, std::vector<Message>& messages);

}  // namespace sfumato::pipeline
