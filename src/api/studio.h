#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "api/inputs.h"
#include "api/model_hash.h"
#include "api/session.h"
#include "image/file.h"

namespace sfumato::api {

/// An image with all that its file holds.
struct Picture {
  int64_t index = 0;
  uint64_t seed = 0;
  /// The safety checker objected to it, so it is black.
  bool flagged = false;
  /// RGB; or RGBA, if a mask kept part of a transparent picture.
  raster::Image pixels;
  /// All that it takes to draw it again.
  std::string parameters;
  std::string colour_profile;
};

/// What a request's pixels do not say of the pictures that they came from.
struct Origins {
  /// The text gives their names. None is opened, and any may be empty.
  PictureFiles files;
  /// The init image's.
  std::string colour_profile;
};

/// A Session whose pictures say how they were made, so that every front end writes the same files.
class Studio {
 public:
  explicit Studio(const Options& options, Listener listener = {}, const Facilities& facilities = all_facilities());

  using Deliver = std::function<void(const Picture&, const Settings&)>;
  /// `asked` has the names that the user gave, and `prepared` is what `prepare` made of it.
  Report draw(const Request& asked, const Request& prepared, const Origins& origins, const Deliver& deliver);

  Session& session() { return session_; }
  /// As in the latest picture's text.
  const std::optional<std::string>& model_hash() const { return written_hash_; }

 private:
  Options asked_;
  Session session_;
  ModelHash hash_;
  std::optional<std::string> written_hash_;
};

/// Of a preview, or of an image as the model drew it.
raster::Image pixels_of(const Image& image);

/// As asked for, or else the default. Fails if it is out of range, and warns if the format has no use for it.
int quality_for(image::Format format, std::optional<int64_t> asked, const Listener& listener = {});

/// The bytes of its file. The listener is warned if that has no room for the text.
std::vector<std::byte> encode(const Picture& picture, image::Format format = image::Format::Png,
                              int quality = image::Saving().quality, const Listener& listener = {});

}  // namespace sfumato::api
