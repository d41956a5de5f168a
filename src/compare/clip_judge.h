#pragma once

#include <memory>
#include <string>
#include <vector>

#include "api/facilities.h"
#include "raster/image.h"

namespace sfumato::compare {

/// Says how well pictures match a text: Hessel et al., "CLIPScore". It runs on the CPU in f32, whatever drew them.
class ClipJudge {
 public:
  /// Downloads the model if need be, and reads only headers. The listener must outlive it.
  ClipJudge(const std::string& model, const api::Listener& listener, const api::Facilities& facilities);
  ~ClipJudge();

  /// All that it sees of an RGB picture, which is small.
  raster::Image view_of(const raster::Image& picture) const;
  /// For each view, 100 times the cosine between its embedding and the text's. The first call compiles and loads.
  std::vector<double> score(const std::string& text, const std::vector<raster::Image>& views);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// What a prompt asks for at the last of its steps, without syntax or LoRAs.
std::string plain_words(const std::string& prompt, int64_t steps);

}  // namespace sfumato::compare
