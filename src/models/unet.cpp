#include "models/unet.h"

#include <utility>

#include "base/error.h"
#include "models/unet_blocks.h"

namespace sfumato::models {

std::vector<Shape> residual_shapes(const checkpoint::UNetSpec& spec, const Shape& latent) {
  const std::vector<int64_t> widths = spec.skip_widths();
  std::vector<Shape> shapes;
  Shape image = latent;
  for (const checkpoint::UNetLevel& level : spec.down) {
    for (size_t skip = 0; skip <= level.size(); ++skip) shapes.push_back(image.with_channels(widths[shapes.size()]));
    image.height = ceil_div(image.height, 2);
    image.width = ceil_div(image.width, 2);
  }
  shapes.push_back(shapes.back().with_channels(spec.middle.empty() ? widths.back() : spec.middle.back().width));
  return shapes;
}

NodeId unet(graph::Builder& builder, const checkpoint::UNetSpec& spec, const TensorSource& tensors,
            const UNetInputs& inputs) {
  ensure(inputs.mask_and_picture.has_value() == spec.inpaints(), "only an inpainting UNet takes a mask, and it must");
  const Module root(builder, tensors, "unet");
  const UNetBlocks blocks(root, spec, inputs);

  const NodeId x = spec.inpaints() ? builder.concat(inputs.latent, *inputs.mask_and_picture) : inputs.latent;
  std::vector<NodeId> encoded = blocks.encode((root / "conv_in").conv(x));
  ensure(inputs.residuals.empty() || inputs.residuals.size() == encoded.size(), "the UNet takes {} residuals, not {}",
         encoded.size(), inputs.residuals.size());
  for (size_t at = 0; at < inputs.residuals.size(); ++at) encoded[at] = builder.add(encoded[at], inputs.residuals[at]);
  return blocks.decode(std::move(encoded));
}

}  // namespace sfumato::models
