#pragma once

#include <sfumato/sfumato.h>

#include <string>

#include "api/studio.h"

struct sfumato_image {
  explicit sfumato_image(sfumato::api::Picture picture_given, std::string name_given = {});
  sfumato_image(const sfumato_image&) = delete;

  /// As they would be read from a file, so that where they came from makes no difference to what is drawn.
  sfumato::raster::Image pixels_as_read() const;

  const sfumato::api::Picture picture;
  /// Of its file, if it had one.
  const std::string name;
  /// Points into `picture`.
  const sfumato_image_info info;
};
