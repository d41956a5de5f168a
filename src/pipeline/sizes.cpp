#include "pipeline/sizes.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "base/error.h"
#include "pipeline/mask.h"

namespace sfumato::pipeline {
namespace {

/// Beyond so many times the area that it was trained on, a model repeats heads and horizons.
constexpr double kFarAbove = 2.25;

double aspect_of(Size size) { return static_cast<double>(size.width) / size.height; }
int64_t side_near(double pixels) { return std::max<int64_t>(std::llround(pixels), 1); }

/// With at least one side given.
Size completed(std::optional<int64_t> width, std::optional<int64_t> height, Size shape) {
  return {width ? *width : side_near(*height * aspect_of(shape)),
          height ? *height : side_near(*width / aspect_of(shape))};
}

class Sizer {
 public:
  Sizer(const Request& request, const checkpoint::ModelSpec& spec, std::vector<Message>& messages)
      : request_(request),
        native_(spec.native_size.value),
        cell_(spec.vae.factor()),
        photo_(request.init_image),
        messages_(messages) {}

  /// `shape` is the one that the mask's surroundings are grown to.
  raster::Rect region(Size shape) const {
    if (!photo_) return {};
    if (!is_only_masked()) return {0, 0, photo_->width, photo_->height};
    return surroundings_of(*request_.mask, *photo_, shape.width, shape.height);
  }

  Size first_size() {
    if (request_.width && request_.height) return {*request_.width, *request_.height};
    if (!photo_ && request_.controls.empty())
      return {request_.width.value_or(native_), request_.height.value_or(native_)};
    const raster::Rect part = region({1, 1});
    const Size given = photo_ ? Size{part.width, part.height} : extent_of(request_.controls.front().image);
    if (request_.width || request_.height) return within_limits(completed(request_.width, request_.height, given));
    if (is_only_masked()) return within_limits(at_native_area(given));
    if (!is_far_above(given)) return within_limits(given);

    const Size smaller = within_limits(at_native_area(given));
    note(fmt::format(
        "{} is {}x{}, far above this model's own size, so it is drawn at {}x{}. --width or --height sets "
        "another.",
        photo_ ? "--init-image" : "--control-image", given.width, given.height, smaller.width, smaller.height));
    return smaller;
  }

  static Size enlarged_size(const Hires& hires, Size first) {
    const Size size = hires.width || hires.height
                          ? completed(hires.width, hires.height, first)
                          : Size{side_near(first.width * hires.scale), side_near(first.height * hires.scale)};
    if (std::max(size.width, size.height) <= kMaxImageSide) return size;
    fail(Fault::Input, "upscaling {}x{} would give {}x{}, and a side may be at most {}. Use a smaller --hires-scale.",
         first.width, first.height, size.width, size.height, kMaxImageSide);
  }

  void explain(Size first) {
    if (!photo_ && !request_.hires && is_far_above(first)) {
      const Size start = at_native_area(first);
      note(
          fmt::format("{}x{} is far above this model's own size, so it may repeat things. To draw it in two passes, "
                      "use --width {} --height {} --hires-width {} --hires-height {}.",
                      first.width, first.height, start.width, start.height, first.width, first.height));
    }
    if (request_.mask) {
      explain_mask(first);
    } else if (photo_) {
      warn_if_stretched("--init-image", *photo_, first);
    }
    for (const Control& control : request_.controls) {
      warn_if_stretched("--control-image", control.image, request_.mask ? extent_of(*photo_) : first);
    }
  }

 private:
  bool is_only_masked() const { return request_.mask && request_.mask->only_masked; }
  bool is_far_above(Size size) const { return size.area() > kFarAbove * native_ * native_; }
  void note(std::string text) { messages_.push_back({Message::Kind::Note, std::move(text)}); }

  /// In whole cells of the latent.
  Size at_native_area(Size shape) const {
    const double stretch = std::sqrt(aspect_of(shape));
    return {cell_ * side_near(native_ * stretch / cell_), cell_ * side_near(native_ / stretch / cell_)};
  }

  static Size within_limits(Size size) {
    if (std::max(size.width, size.height) <= kMaxImageSide) return size;
    fail(Fault::Input,
         "keeping the image's shape would give {}x{}, and a side may be at most {}. Give both --width and --height.",
         size.width, size.height, kMaxImageSide);
  }

  void explain_mask(Size first) {
    const raster::Image& mask = request_.mask->image;
    const Size full = extent_of(*photo_);
    if (extent_of(mask) != full) {
      note(fmt::format("--mask is {}x{}, so it is scaled to the init image's {}x{}.", mask.width, mask.height,
                       full.width, full.height));
    }
    if (first != full && !is_only_masked()) {
      note(
          fmt::format("What the mask covers is drawn at {}x{}, and pasted into the init image at its full {}x{}. For a "
                      "small mask, --only-masked gives more detail.",
                      first.width, first.height, full.width, full.height));
    }
  }

  void warn_if_stretched(std::string_view flag, const raster::Image& image, Size to) {
    if (have_one_shape(extent_of(image), to)) return;
    messages_.push_back(
        {Message::Kind::Warning,
         fmt::format("{} is {}x{}, and is stretched to the shape of {}x{}. Crop it first to avoid that.", flag,
                     image.width, image.height, to.width, to.height)});
  }

  const Request& request_;
  int64_t native_;
  int64_t cell_;
  const std::optional<raster::Image>& photo_;
  std::vector<Message>& messages_;
};

}  // namespace

bool have_one_shape(Size a, Size b) {
  // Half a pixel on each of the smaller's sides, or what rounding a large picture to whole cells does.
  const int64_t shortest = std::min({a.width, a.height, b.width, b.height});
  return std::abs(std::log(aspect_of(a) / aspect_of(b))) <= std::max(1.0 / shortest, 0.02);
}

void choose_sizes(const Request& request, const checkpoint::ModelSpec& spec, Settings& settings,
                  std::vector<Message>& messages) {
  Sizer sizer(request, spec, messages);
  const Size first = sizer.first_size();
  // From the size alone, since that is all that the parameters text records.
  settings.region = sizer.region(first);
  settings.width = first.width;
  settings.height = first.height;

  Size last = request.mask ? extent_of(*request.init_image) : first;
  if (request.hires) {
    last = Sizer::enlarged_size(*request.hires, first);
    if (last.width < first.width && last.height < first.height) {
      messages.push_back(
          {Message::Kind::Warning,
           fmt::format(
               "upscaling shrinks the picture from {}x{} to {}x{}. --width and --height are the first pass's size.",
               first.width, first.height, last.width, last.height)});
    }
    settings.hires->width = last.width;
    settings.hires->height = last.height;
  }
  settings.final_width = last.width;
  settings.final_height = last.height;
  sizer.explain(first);
}

}  // namespace sfumato::pipeline
