#include "support/redrawings.h"

#include <functional>

#include "pipeline/generation.h"
#include "support/psnr.h"
#include "support/references.h"
#include "unicode/database.h"

namespace sfumato::test {
namespace {

using pipeline::Control;
using pipeline::Hires;
using pipeline::Request;
using pipeline::Sampler;
using pipeline::Schedule;
using Edit = std::function<void(Request&)>;

Edit sampled(Sampler sampler, Schedule schedule, int64_t steps = 4) {
  return [=](Request& request) {
    request.sampler = sampler;
    request.schedule = schedule;
    request.steps = steps;
  };
}

Edit over(const raster::Image& photo, double strength) {
  return [=](Request& request) {
    request.init_image = photo;
    request.strength = strength;
  };
}

Edit sized(int64_t width = 48, int64_t height = 40) {
  return [=](Request& request) {
    request.width = width;
    request.height = height;
  };
}

template <typename Field, typename Value>
Edit with(Field Request::* field, const Value& value) {
  return [=](Request& request) { request.*field = value; };
}

Edit controlled(const Control& control) {
  return [=](Request& request) { request.controls.push_back(control); };
}

Redrawing on(const std::string& model, const std::vector<Edit>& edits) {
  Request request{.prompt = "a lighthouse at dusk", .seed = 42};
  sampled(Sampler::Euler, Schedule::Trailing)(request);
  for (const Edit& edit : edits) edit(request);
  return {model, request};
}

std::map<std::string, Redrawing> make_redrawings() {
  using pipeline::Mask;
  using pipeline::Refiner;
  const raster::Image photo = oracle_image("photo");
  const raster::Image large = oracle_image("large-photo");
  const Edit masked = with(&Request::mask, Mask{oracle_image("mask")});
  const Edit ancestral = sampled(Sampler::EulerAncestral, Schedule::Leading);
  const Edit multistep = sampled(Sampler::DpmPlusPlus2M, Schedule::Karras);
  const Edit hand_over = with(&Request::refiner, Refiner{.path = "small-sdxl-refiner", .switch_at = 0.6});
  const auto hires = [](Hires::Upscaler upscaler, const std::string& path = "") {
    return on(
        "small-sd1",
        {sized(32, 24),
         with(&Request::hires,
              Hires{.upscaler = upscaler, .path = path, .width = 48, .height = 40, .steps = 3, .strength = 0.6})});
  };
  const Mask large_mask{.image = oracle_image("large-mask"), .invert = true};
  const Mask close_up{.image = large_mask.image, .invert = true, .blur = 2, .only_masked = true, .padding = 2};

  return {
      {"ancestral", on("small-sd1", {sampled(Sampler::EulerAncestral, Schedule::Leading, 5), over(photo, 0.6)})},
      {"shrunk", on("small-sd1", {multistep, with(&Request::init_image, large), with(&Request::width, 48)})},
      {"uneven", on("small-sdxl", {over(crop(photo, {0, 0, 45, 37}), 1)})},

      {"masked", on("small-sd1", {ancestral, over(photo, 0.75), masked})},
      {"masked-fully", on("small-sd1", {sampled(Sampler::Ddim, Schedule::Leading), over(photo, 1), masked})},
      {"inpainter", on("small-sd1-inpaint", {ancestral, over(photo, 1), masked})},
      {"inpainter-xl", on("small-sdxl-inpaint", {multistep, over(photo, 0.75), masked})},
      {"inpainter-from-text", on("small-sd1-inpaint", {sized()})},
      {"pasted-back", on("small-sd1", {sized(), over(large, 0.75), with(&Request::mask, large_mask)})},
      {"only-masked", on("small-sd1", {sized(), over(large, 0.75), with(&Request::mask, close_up)})},

      {"controlled", on("small-sd1", {controlled({"small-sd1-controlnet", photo})})},
      {"controlled-twice",
       on("small-sd1", {controlled({"small-sd1-controlnet", photo, 0.5, 0, 0.6, pipeline::Canny{}}),
                        controlled({"another-controlnet", oracle_image("mask"), 1.25, 0.25, 0.75})})},
      {"controlled-xl", on("small-sdxl", {controlled({"small-sdxl-controlnet", photo})})},
      {"controlled-inpainter", on("small-sd1-inpaint", {over(photo, 0.75), masked, with(&Request::guidance, 1.0),
                                                        controlled({"small-sd1-controlnet", photo})})},

      {"hires-latent", hires(Hires::Upscaler::Latent)},
      {"hires-lanczos", hires(Hires::Upscaler::Lanczos)},
      {"hires-esrgan", hires(Hires::Upscaler::Network, "small-esrgan-x4")},

      {"handed-over", on("small-sdxl", {sized(), sampled(Sampler::EulerAncestral, Schedule::Trailing, 6), hand_over})},
      {"handed-over-multistep",
       on("small-sdxl", {sized(), sampled(Sampler::DpmPlusPlus2M, Schedule::Karras, 6), hand_over})},
      {"refined", on("small-sdxl", {sized(), with(&Request::steps, 6),
                                    with(&Request::refiner, Refiner{.path = "small-sdxl-refiner", .strength = 0.4})})},
      {"refiner-alone", on("small-sdxl-refiner", {over(photo, 0.5)})},

      {"rescaled", on("small-sd1", {sized(), with(&Request::guidance_rescale, 0.7)})},
  };
}

}  // namespace

raster::Image oracle_image(const std::string& name) {
  static const References references("redrawing");
  return references.image(name);
}

const std::map<std::string, Redrawing>& redrawings() {
  static const std::map<std::string, Redrawing> all = make_redrawings();
  return all;
}

SeededFiles small_files() {
  SeededFiles files;
  for (const char* name : {"small-sd1", "small-sd1-inpaint", "small-sd1-controlnet", "small-sdxl", "small-sdxl-inpaint",
                           "small-sdxl-controlnet", "small-sdxl-refiner", "small-esrgan-x4", "small-taesd"}) {
    files.add(name, seeded::single_file(name));
  }
  files.add("another-controlnet", seeded::single_file("small-sd1-controlnet", {.seed = 1}));
  return files;
}

Drawn draw(pipeline::Model& model, const Request& request, const pipeline::Observe& observe) {
  pipeline::Generation generation(model, request, observe);
  while (!generation.advance()) continue;
  Drawn drawn{generation.take_images(), generation.take_previews()};
  for (const pipeline::Message& message : generation.take_messages()) drawn.said.push_back(message.text);
  return drawn;
}

pipeline::Model& Studio::model(const std::string& name) {
  if (const auto found = models_.find(name); found != models_.end()) return found->second;
  const pipeline::Host host{*backend_.device, *backend_.toolchain, *backend_.workers, unicode::database(), 0, &files};
  const pipeline::ModelOptions options{.compiler = {.precision = precision_}};
  return models_.try_emplace(name, host, checkpoint::open(files, name), options).first->second;
}

double Studio::psnr(const std::string& name) {
  const Redrawing& redrawing = redrawings().at(name);
  return test::psnr(draw(model(redrawing.model), redrawing.request).rgb(), oracle_image(name).bytes);
}

}  // namespace sfumato::test
