// Sfumato for C++17 and later. It is all in this header, over the C interface, so any compiler and standard library
// can use the one libsfumato. The rules and the meaning of each field are in sfumato.h. Every failure is an `Error`.
#ifndef SFUMATO_SFUMATO_HPP
#define SFUMATO_SFUMATO_HPP

#include <sfumato/sfumato.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace sfumato {
// The name changes whenever a layout here does, so that code built with two releases can meet in one program.
inline namespace v1 {

class Error : public std::runtime_error {
 public:
  Error(sfumato_status status, const std::string& message) : std::runtime_error(message), status_(status) {}
  sfumato_status status() const noexcept { return status_; }

 private:
  sfumato_status status_;
};

namespace detail {

inline void check(sfumato_status status) {
  if (status != SFUMATO_OK) throw Error(status, sfumato_last_error());
}

/// C would stop reading at a zero byte, and so take one file's name for another's.
inline const char* text(const std::string& value) {
  if (value.find('\0') == std::string::npos) return value.c_str();
  throw Error(SFUMATO_ERROR_INPUT, "a text or a path has a zero byte in it. Take that out.");
}

inline sfumato_number number(std::optional<double> value) { return {value.value_or(0), value ? 1 : 0}; }
inline uint64_t flag(bool is_set, uint64_t bit) { return is_set ? bit : 0; }

inline std::vector<std::string> names(const char* (*name_at)(size_t)) {
  std::vector<std::string> result;
  while (const char* name = name_at(result.size())) result.emplace_back(name);
  return result;
}

template <typename Struct>
Struct blank() {
  Struct result{};
  result.struct_size = sizeof result;
  return result;
}

}  // namespace detail

inline std::string_view version() { return sfumato_version(); }
inline std::vector<std::string> samplers() { return detail::names(sfumato_sampler_name); }
inline std::vector<std::string> schedules() { return detail::names(sfumato_schedule_name); }

inline uint64_t random_seed() {
  uint64_t seed = 0;
  detail::check(sfumato_random_seed(&seed));
  return seed;
}

/// It never changes, so copies share the pixels. It is never empty, since moving one copies it.
class Image {
 public:
  Image(int64_t width, int64_t height, int64_t channels, const uint8_t* pixels, size_t size,
        const std::string& name = {})
      : Image(made_by(sfumato_image_create, width, height, channels, pixels, size, detail::text(name))) {}
  Image(const Image&) = default;
  Image& operator=(const Image&) = default;

  /// Takes over one that the C interface made.
  static Image adopt(sfumato_image* image) { return Image(Handle(image, sfumato_image_free)); }
  static Image read(const std::string& path) { return made_by(sfumato_image_read, detail::text(path)); }
  static Image decode(const uint8_t* data, size_t size, const std::string& name = {}) {
    return made_by(sfumato_image_decode, data, size, detail::text(name));
  }

  int64_t width() const { return info().width; }
  int64_t height() const { return info().height; }
  int64_t channels() const { return info().channels; }
  const uint8_t* pixels() const { return info().pixels; }
  /// Of the pixels, in bytes.
  size_t size() const { return static_cast<size_t>(width() * height() * channels()); }
  std::string_view parameters() const { return info().parameters; }
  std::vector<uint8_t> colour_profile() const {
    return {info().colour_profile, info().colour_profile + info().colour_profile_size};
  }
  uint64_t seed() const { return info().seed; }
  bool flagged() const { return (info().flags & SFUMATO_IMAGE_FLAGGED) != 0; }

  std::vector<uint8_t> encode(const std::string& format = "png", int64_t quality = 0) const {
    sfumato_bytes* bytes = nullptr;
    detail::check(sfumato_image_encode(get(), detail::text(format), quality, &bytes));
    const std::unique_ptr<sfumato_bytes, decltype(&sfumato_bytes_free)> file(bytes, sfumato_bytes_free);
    return {file->data, file->data + file->size};
  }
  void save(const std::string& path, int64_t quality = 0) const {
    detail::check(sfumato_image_save(get(), detail::text(path), quality));
  }

  const sfumato_image* get() const { return handle_.get(); }

 private:
  using Handle = std::shared_ptr<sfumato_image>;

  explicit Image(Handle handle) : handle_(std::move(handle)) {}
  const sfumato_image_info& info() const { return *sfumato_image_describe(get()); }

  template <typename Function, typename... Arguments>
  static Image made_by(Function function, Arguments... arguments) {
    sfumato_image* image = nullptr;
    detail::check(function(arguments..., &image));
    return adopt(image);
  }

  Handle handle_;
};

using Progress = sfumato_progress;

/// Each may be empty. If one throws, the work is cancelled, no other is called, and the call throws that exception.
struct Callbacks {
  std::function<void(const Progress&)> progress{};
  std::function<void(sfumato_message_kind kind, std::string_view text)> message{};
  /// This image may be kept.
  std::function<void(const Image&, int64_t index, int64_t step)> preview{};
  std::function<bool()> cancelled{};
};

struct Device {
  std::string name;
  std::string description;
  std::string kind;
  uint64_t memory = 0;
  std::string problem;
};

inline std::vector<Device> devices() {
  sfumato_devices* listed = nullptr;
  detail::check(sfumato_devices_list(&listed));
  const std::unique_ptr<sfumato_devices, decltype(&sfumato_devices_free)> list(listed, sfumato_devices_free);
  std::vector<Device> result;
  for (size_t index = 0; index < list->count; ++index) {
    const sfumato_device& device = *list->items[index];
    result.push_back({device.name, device.description, device.kind, device.memory, device.problem});
  }
  return result;
}

// In these, as in C, an empty text and a whole number that is zero ask for the default. The braces let an initialiser
// leave fields out with no warning.

struct ModelOptions {
  std::string model{};
  std::string vae{};
  std::string unet{};
  std::string text_encoder{};
  std::string text_encoder_2{};
  std::string prediction{};
  std::string preset{};
  std::string device{};
  std::string target{};
  std::string precision{};
  std::string weights{};
  std::string package{};
  std::string dump{};
  int64_t threads = 0;
  uint64_t max_memory = 0;
  bool safety_checker = true;
  bool zero_terminal_snr = false;
  bool tuning = true;
  bool self_test = true;
};

struct Lora {
  std::string path{};
  std::optional<double> scale{};
  std::optional<double> text_scale{};
  std::string name{};
};

struct Mask {
  Image image;
  double blur = 0;
  std::optional<int64_t> padding{};
  bool invert = false;
  bool only_masked = false;
};

struct Control {
  std::string path;
  Image image;
  std::optional<double> strength{};
  double start = 0;
  std::optional<double> end{};
  bool canny = false;
  std::optional<double> canny_low{};
  std::optional<double> canny_high{};
};

struct Hires {
  std::string upscaler{};
  std::optional<double> scale{};
  int64_t width = 0;
  int64_t height = 0;
  int64_t steps = 0;
  std::optional<double> strength{};
};

struct Refiner {
  std::string path{};
  std::optional<double> switch_at{};
  std::optional<double> strength{};
};

struct Request {
  std::string prompt{};
  std::optional<std::string> negative_prompt{};
  uint64_t seed = 0;
  int64_t width = 0;
  int64_t height = 0;
  int64_t steps = 0;
  int64_t clip_skip = 0;
  int64_t batch_size = 0;
  std::optional<double> cfg_scale{};
  std::optional<double> guidance_rescale{};
  std::optional<double> eta{};
  std::string sampler{};
  std::string schedule{};
  std::string rng{};
  std::vector<Lora> loras{};
  std::string lora_dir{};
  std::vector<std::string> embeddings{};
  std::string embeddings_dir{};
  std::optional<Image> init_image{};
  std::optional<double> strength{};
  std::optional<Mask> mask{};
  std::vector<Control> controls{};
  std::optional<Hires> hires{};
  std::optional<Refiner> refiner{};
  std::string taesd{};
  std::string preview_vae{};
  int64_t preview_interval = 0;
  bool literal_prompt = false;
};

namespace detail {

// What `to_c` gives points into its argument.

inline const char* to_c(const std::string& path) { return text(path); }

inline sfumato_model_options to_c(const ModelOptions& options) {
  auto result = blank<sfumato_model_options>();
  result.model = text(options.model);
  result.vae = text(options.vae);
  result.unet = text(options.unet);
  result.text_encoder = text(options.text_encoder);
  result.text_encoder_2 = text(options.text_encoder_2);
  result.prediction = text(options.prediction);
  result.preset = text(options.preset);
  result.device = text(options.device);
  result.target = text(options.target);
  result.precision = text(options.precision);
  result.weights = text(options.weights);
  result.package = text(options.package);
  result.dump = text(options.dump);
  result.threads = options.threads;
  result.max_memory = options.max_memory;
  result.flags = flag(!options.safety_checker, SFUMATO_MODEL_NO_SAFETY_CHECKER) |
                 flag(options.zero_terminal_snr, SFUMATO_MODEL_ZERO_TERMINAL_SNR) |
                 flag(!options.tuning, SFUMATO_MODEL_NO_TUNING) | flag(!options.self_test, SFUMATO_MODEL_NO_SELF_TEST);
  return result;
}

inline sfumato_lora to_c(const Lora& lora) {
  auto result = blank<sfumato_lora>();
  result.path = text(lora.path);
  result.scale = number(lora.scale);
  result.text_scale = number(lora.text_scale);
  result.name = text(lora.name);
  return result;
}

inline sfumato_mask to_c(const Mask& mask) {
  auto result = blank<sfumato_mask>();
  result.image = mask.image.get();
  result.blur = mask.blur;
  if (mask.padding) result.padding = number(static_cast<double>(*mask.padding));
  result.flags = flag(mask.invert, SFUMATO_MASK_INVERT) | flag(mask.only_masked, SFUMATO_MASK_ONLY_MASKED);
  return result;
}

inline sfumato_control to_c(const Control& control) {
  auto result = blank<sfumato_control>();
  result.path = text(control.path);
  result.image = control.image.get();
  result.strength = number(control.strength);
  result.start = control.start;
  result.end = number(control.end);
  result.canny_low = number(control.canny_low);
  result.canny_high = number(control.canny_high);
  result.flags = flag(control.canny, SFUMATO_CONTROL_CANNY);
  return result;
}

inline sfumato_hires to_c(const Hires& hires) {
  auto result = blank<sfumato_hires>();
  result.upscaler = text(hires.upscaler);
  result.scale = number(hires.scale);
  result.width = hires.width;
  result.height = hires.height;
  result.steps = hires.steps;
  result.strength = number(hires.strength);
  return result;
}

inline sfumato_refiner to_c(const Refiner& refiner) {
  auto result = blank<sfumato_refiner>();
  result.path = text(refiner.path);
  result.switch_at = number(refiner.switch_at);
  result.strength = number(refiner.strength);
  return result;
}

/// A request as C takes it, with the structs that it points to.
class CRequest {
 public:
  explicit CRequest(const Request& request) {
    c_.prompt = text(request.prompt);
    c_.negative_prompt = request.negative_prompt ? text(*request.negative_prompt) : nullptr;
    c_.seed = request.seed;
    c_.width = request.width;
    c_.height = request.height;
    c_.steps = request.steps;
    c_.clip_skip = request.clip_skip;
    c_.batch_size = request.batch_size;
    c_.cfg_scale = number(request.cfg_scale);
    c_.guidance_rescale = number(request.guidance_rescale);
    c_.eta = number(request.eta);
    c_.sampler = text(request.sampler);
    c_.schedule = text(request.schedule);
    c_.rng = text(request.rng);
    c_.loras = keep(request.loras, loras_);
    c_.lora_count = loras_.size();
    c_.lora_dir = text(request.lora_dir);
    c_.embeddings = keep(request.embeddings, embeddings_);
    c_.embedding_count = embeddings_.size();
    c_.embeddings_dir = text(request.embeddings_dir);
    c_.init_image = request.init_image ? request.init_image->get() : nullptr;
    c_.strength = number(request.strength);
    c_.mask = keep(request.mask, mask_);
    c_.controls = keep(request.controls, controls_);
    c_.control_count = controls_.size();
    c_.hires = keep(request.hires, hires_);
    c_.refiner = keep(request.refiner, refiner_);
    c_.taesd = text(request.taesd);
    c_.preview_vae = text(request.preview_vae);
    c_.preview_interval = request.preview_interval;
    c_.flags = flag(request.literal_prompt, SFUMATO_REQUEST_LITERAL_PROMPT);
  }
  CRequest(const CRequest&) = delete;
  CRequest& operator=(const CRequest&) = delete;

  const sfumato_request* get() const { return &c_; }

 private:
  template <typename Part, typename C>
  static const C* keep(const std::optional<Part>& part, C& kept) {
    return part ? &(kept = to_c(*part)) : nullptr;
  }
  template <typename Part, typename C>
  static const C* keep(const std::vector<Part>& parts, std::vector<C>& kept) {
    for (const Part& part : parts) kept.push_back(to_c(part));
    return kept.data();
  }

  sfumato_request c_ = blank<sfumato_request>();
  std::vector<sfumato_lora> loras_;
  std::vector<const char*> embeddings_;
  std::vector<sfumato_control> controls_;
  sfumato_mask mask_{};
  sfumato_hires hires_{};
  sfumato_refiner refiner_{};
};

/// Callbacks as C takes them. What one throws waits here until the library has returned.
class CCallbacks {
 public:
  explicit CCallbacks(const Callbacks& callbacks) : callbacks_(callbacks) {
    c_.context = this;
    if (callbacks.progress) c_.progress = on_progress;
    if (callbacks.message) c_.message = on_message;
    if (callbacks.preview) c_.preview = on_preview;
    c_.cancelled = on_cancelled;
  }
  CCallbacks(const CCallbacks&) = delete;
  CCallbacks& operator=(const CCallbacks&) = delete;

  const sfumato_callbacks* get() const { return &c_; }
  void finish(sfumato_status status) const {
    if (thrown_) std::rethrow_exception(thrown_);
    check(status);
  }

 private:
  /// False once anything has thrown.
  template <typename Call>
  static bool guarded(void* context, const Call& call) noexcept {
    CCallbacks& self = *static_cast<CCallbacks*>(context);
    try {
      if (!self.thrown_) call(self.callbacks_);
    } catch (...) {
      self.thrown_ = std::current_exception();
    }
    return !self.thrown_;
  }

  static void on_progress(void* context, const sfumato_progress* progress) noexcept {
    guarded(context, [&](const Callbacks& user) { user.progress(*progress); });
  }
  static void on_message(void* context, sfumato_message_kind kind, const char* message) noexcept {
    guarded(context, [&](const Callbacks& user) { user.message(kind, message); });
  }
  static void on_preview(void* context, const sfumato_image* image, int64_t index, int64_t step) noexcept {
    guarded(context, [&](const Callbacks& user) {
      const sfumato_image_info& lent = *sfumato_image_describe(image);
      const auto size = static_cast<size_t>(lent.width * lent.height * lent.channels);
      user.preview(Image(lent.width, lent.height, lent.channels, lent.pixels, size), index, step);
    });
  }
  static int on_cancelled(void* context) noexcept {
    bool is_asked = false;
    const bool is_well =
        guarded(context, [&](const Callbacks& user) { is_asked = user.cancelled && user.cancelled(); });
    return is_asked || !is_well ? 1 : 0;
  }

  const Callbacks& callbacks_;
  sfumato_callbacks c_ = blank<sfumato_callbacks>();
  std::exception_ptr thrown_;
};

}  // namespace detail

/// Copies share the one model, which is freed with the last of them. It is never empty, since moving one copies it.
class Model {
 public:
  explicit Model(const ModelOptions& options, const Callbacks& callbacks = {}) {
    const sfumato_model_options c_options = detail::to_c(options);
    detail::CCallbacks c_callbacks(callbacks);
    sfumato_model* model = nullptr;
    const sfumato_status status = sfumato_model_open(&c_options, c_callbacks.get(), &model);
    handle_.reset(model, sfumato_model_free);
    c_callbacks.finish(status);
  }
  explicit Model(const std::string& model) : Model(ModelOptions{model}) {}
  Model(const Model&) = default;
  Model& operator=(const Model&) = default;

  const sfumato_model_info& info() const { return *sfumato_model_describe(get()); }

  Image generate(const Request& request, const Callbacks& callbacks = {}) const {
    return generate_many(request, 1, callbacks).front();
  }

  std::vector<Image> generate_many(const Request& request, size_t count, const Callbacks& callbacks = {}) const {
    const detail::CRequest c_request(request);
    detail::CCallbacks c_callbacks(callbacks);
    // The library refuses a larger count before it touches the array.
    Drawn drawn{std::vector<sfumato_image*>(std::min<size_t>(count, SFUMATO_MAX_COUNT))};
    c_callbacks.finish(sfumato_generate(get(), c_request.get(), c_callbacks.get(), drawn.images.data(), count));
    std::vector<Image> result;
    result.reserve(count);
    for (sfumato_image*& image : drawn.images) result.push_back(Image::adopt(std::exchange(image, nullptr)));
    return result;
  }

  sfumato_model* get() const { return handle_.get(); }

 private:
  /// Frees those that were not adopted.
  struct Drawn {
    std::vector<sfumato_image*> images;
    ~Drawn() { std::for_each(images.begin(), images.end(), sfumato_image_free); }
  };

  std::shared_ptr<sfumato_model> handle_;
};

}  // namespace v1
}  // namespace sfumato

#endif
