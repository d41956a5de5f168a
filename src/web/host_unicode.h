#pragma once

#include "text/unicode.h"

namespace sfumato::web {

/// The tokenizer's Unicode functions, from JavaScript's.
const text::Unicode& host_unicode();

}  // namespace sfumato::web
