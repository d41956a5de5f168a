#include "formats/parameters.h"

#include "base/error.h"
#include "fuzz/targets.h"
#include "pipeline/record.h"

namespace sfumato::fuzz {
namespace {

void parse(std::string_view input) {
  const formats::Parameters read = formats::parse_parameters(input);
  ensure(read.settings.size() <= formats::kMaxNamedValues, "there are too many settings");
  const formats::NamedValues again = formats::parse_named_values(formats::named_values_text(read.settings));
  ensure(again.size() == read.settings.size(), "settings are lost or gained by writing them");

  const pipeline::Request request = pipeline::read_record(read).request;
  ensure(request.width <= pipeline::kMaxImageSide && request.height <= pipeline::kMaxImageSide &&
             request.steps <= pipeline::kMaxSteps && std::ssize(request.controls) <= pipeline::kMaxControls,
         "the request is past a limit");
}

}  // namespace

const Target parameters{
    parse, [] {
      return std::vector<std::string>{
          "a (fox:1.2) <lora:ink:0.8>\nNegative prompt: fog\nSteps: 20, Sampler: DPM++ 2M Karras, CFG scale: 7, Seed: "
          "1, "
          "Size: 512x768, Model hash: 6ce0161689, Model: \"a, b\", Clip skip: 2, Denoising strength: 0.7, Hires "
          "upscale: "
          "2, Hires steps: 10, Hires upscaler: Latent, Lora hashes: \"ink: 1a2b\", Eta: 0.5, ENSD: 31337, Version: "
          "v1.10",
          "Steps: 4, Sampler: Euler a, Schedule type: SGM Uniform, CFG scale: 1, Seed: 18446744073709551615, Size: "
          "64x64, "
          "VAE: v.pt, Prediction: v, RNG: NV, Refiner: r, Refiner switch at: 0.8, Mask blur: 4, Inpaint area: Only "
          "masked, ControlNet 0: \"Module: canny, Model: c, Weight: 1, Guidance End: 0.5\", Version: Sfumato 0.1.0\r\n"
          "Template: \"\\u00e9\"",
          "Steps: 9, Sampler: DDIM, Eta DDIM: 1, Hires resize: 0x1024, Hires strength: .5, Noise Schedule: Default, "
          "Embedding 0: a, TI hashes: \"b: 1\", Loras: c, Prompt syntax: literal, VAE Decoder: TAESD, CFG Rescale: 0.7",
      };
    }};

}  // namespace sfumato::fuzz
