#pragma once

#include <string_view>

// embed.cmake defines these.
namespace sfumato::page {

extern const std::string_view kHtml;
extern const std::string_view kScript;
extern const std::string_view kStyle;

}  // namespace sfumato::page
