#include "library/options.h"

#include "api/choices.h"
#include "base/ascii.h"
#include "library/arguments.h"

namespace sfumato::library {

api::Options read_options(const sfumato_model_options* options) {
  const sfumato_model_options given = read_struct(options, "options");
  check_flags(given.flags,
              SFUMATO_MODEL_NO_SAFETY_CHECKER | SFUMATO_MODEL_ZERO_TERMINAL_SNR | SFUMATO_MODEL_NO_TUNING |
                  SFUMATO_MODEL_NO_SELF_TEST,
              "options");
  api::Options result{
      .model = read_path(given.model),
      .overrides = {.vae = read_path(given.vae),
                    .unet = read_path(given.unet),
                    .text_encoder = read_path(given.text_encoder),
                    .text_encoder_2 = read_path(given.text_encoder_2),
                    .safety_checker = (given.flags & SFUMATO_MODEL_NO_SAFETY_CHECKER) == 0},
      .device = {.target = ascii_lower(read_text(given.target, "target")),
                 .threads = read_integer(given.threads),
                 .self_test = (given.flags & SFUMATO_MODEL_NO_SELF_TEST) == 0},
      .dump = read_path(given.dump),
      .package = read_path(given.package),
      .use_tuning = (given.flags & SFUMATO_MODEL_NO_TUNING) == 0,
  };
  if (result.model.empty() && result.overrides.unet.empty()) {
    fail(Fault::Input, "`model` is needed: a checkpoint file, a diffusers folder, a name on the hub, or \"demo\".");
  }
  if ((given.flags & SFUMATO_MODEL_ZERO_TERMINAL_SNR) != 0) result.overrides.zero_terminal_snr = true;
  if (given.max_memory != 0) result.max_memory = given.max_memory;
  if (const auto text = read_choice(given.prediction, "prediction")) api::choose_prediction(*text, result);
  if (const auto text = read_choice(given.preset, "preset")) api::choose_preset(*text, result);
  if (const auto text = read_choice(given.precision, "precision")) api::choose_precision(*text, result);
  if (const auto text = read_choice(given.weights, "weights")) api::choose_weights(*text, result);
  api::name_device(read_choice(given.device, "device"), result);
  return result;
}

}  // namespace sfumato::library
