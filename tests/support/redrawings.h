#pragma once

#include <map>
#include <string>
#include <vector>

#include "pipeline/model.h"
#include "pipeline/progress.h"
#include "pipeline/request.h"
#include "support/backends.h"
#include "support/seeded_files.h"

namespace sfumato::test {

/// An image in tests/oracle/redrawing.safetensors: "photo" and "mask" are 48x40, "large-photo" and "large-mask" 84x70.
/// The others are what diffusers drew.
raster::Image oracle_image(const std::string& name);

/// One of that oracle's requests, and the seeded model that it is for.
struct Redrawing {
  std::string model;
  pipeline::Request request;
};
const std::map<std::string, Redrawing>& redrawings();

/// Each small seeded model and network under its name, and "another-controlnet" for small-sd1.
SeededFiles small_files();

struct Drawn {
  std::vector<pipeline::Image> images;
  std::vector<pipeline::Image> previews;
  std::vector<std::string> said;

  const std::vector<uint8_t>& rgb() const { return images.back().rgb; }
};
Drawn draw(pipeline::Model& model, const pipeline::Request& request, const pipeline::Observe& observe = {});

/// Those files on a back end. Each model keeps its weights from one request to the next.
class Studio {
 public:
  explicit Studio(Backend backend, Precision precision = Precision::Single)
      : backend_(std::move(backend)), precision_(precision) {}

  pipeline::Model& model(const std::string& name);
  /// Draws one of the `redrawings`, and says how near that is to diffusers' picture, in dB.
  double psnr(const std::string& name);

  SeededFiles files = small_files();

 private:
  Backend backend_;
  Precision precision_;
  std::map<std::string, pipeline::Model> models_;
};

}  // namespace sfumato::test
