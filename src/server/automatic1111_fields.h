#pragma once

#include "server/json.h"
#include "server/service.h"

// What the fields of AUTOMATIC1111's bodies mean. Those that are not known are passed over.
namespace sfumato::server {

/// For `options` and `override_settings`. Models and VAEs become their titles.
void read_preferences(const Field& settings, const Catalogue& catalogue, Preferences& preferences);

Order read_txt2img(const Field& body, const Catalogue& catalogue, Preferences preferences);
Order read_img2img(const Field& body, const Catalogue& catalogue, Preferences preferences);

}  // namespace sfumato::server
