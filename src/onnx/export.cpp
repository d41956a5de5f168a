#include "onnx/export.h"

#include <string>
#include <vector>

#include "base/ascii.h"
#include "base/error.h"
#include "onnx/networks.h"
#include "onnx/safety_checker.h"
#include "onnx/serialize.h"
#include "onnx/weights_file.h"

namespace sfumato::onnx {
namespace {

#ifdef SFUMATO_HAS_PROTOBUF
constexpr bool kHasProtobuf = true;
#else
constexpr bool kHasProtobuf = false;
#endif

std::vector<Model> models_of(const checkpoint::Checkpoint& model, const Options& options) {
  const checkpoint::ModelSpec& spec = model.spec;
  const Dialect usual{options.optimize, options.weights.value_or(options.optimize ? DType::F16 : DType::F32)};
  // Some VAEs overflow f16 and look just like those that do not, and no ONNX op gives f32 sums of f16 factors.
  const Dialect for_vae{options.optimize, DType::F32};
  Dialect for_unet = usual;
  // SD 2.1 at 768 pixels overflows f16 in its attention scores. Its prediction is what tells it from its kin.
  for_unet.widens_attention = spec.prediction.value == checkpoint::Prediction::Velocity;

  std::vector<Model> models;
  models.reserve(spec.text_encoders.size());
  for (const checkpoint::TextEncoderSpec& encoder : spec.text_encoders) {
    models.push_back(text_encoder_model(model, encoder, usual));
  }
  models.push_back(unet_model(model, for_unet));
  if (spec.vae.has_encoder()) models.push_back(vae_encoder_model(model, for_vae));
  models.push_back(vae_decoder_model(model, for_vae));
  if (spec.safety_checker) models.push_back(safety_checker_model(model, usual));
  return models;
}

}  // namespace

Provider parse_provider(std::string_view word) {
  const std::string name = ascii_lower(std::string(word));
  if (name == "directml" || name == "dml") return Provider::DirectMl;
  if (name == "cuda") return Provider::Cuda;
  fail(Fault::Input, "--optimize is directml or cuda, not '{}'. For any other provider, leave it out.", word);
}

void check_options(const Options& options) {
  if (!kHasProtobuf) {
    fail(Fault::Environment,
         "this build of Sfumato cannot write ONNX. Use the one for Linux, or build it with libonnx-dev and "
         "libprotobuf-dev.");
  }
  if (options.weights && options.weights != DType::F32 && options.weights != DType::F16) {
    fail(Fault::Input, "--format onnx takes --weights f32 or f16, not {}.", name_of(*options.weights));
  }
}

void write_models(const checkpoint::Checkpoint& model, const Options& options, convert::Folder& folder) {
  check_options(options);
  const std::vector<Model> models = models_of(model, options);
  for (const Model& network : models) folder.meter().expect(network.weight_bytes());
  for (const Model& network : models) {
    const std::string& name = network.graph.name;
    folder.write(fmt::format("{}/{}", name, kWeightsFile),
                 [&](const formats::Sink& sink) { write_weights(network, *model.tensors, sink); });
    if constexpr (kHasProtobuf) folder.write_text(name + "/model.onnx", serialize(network));
  }
}

}  // namespace sfumato::onnx
