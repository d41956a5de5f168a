#include <algorithm>
#include <atomic>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <thread>
#include <vector>

#include "api/studio.h"
#include "library/boundary.h"
#include "library/caller.h"
#include "library/image.h"
#include "library/options.h"
#include "library/request.h"
#include "os/process.h"

using namespace sfumato;
using namespace sfumato::library;

static_assert(SFUMATO_MAX_COUNT == pipeline::kMaxCount);

struct sfumato_model {
  sfumato_model(const api::Options& options, Caller& caller) : caller_(&caller), studio_(options, listener()) {
    caller_ = nullptr;
    describe();
  }

  const sfumato_model_info& info() const { return info_; }
  /// If not, its threads and its device were left behind by `fork`, and to wait for them would be to hang.
  bool is_in_own_process() const { return os::process_id() == process_; }

  std::vector<std::unique_ptr<sfumato_image>> generate(const sfumato_request* request, int64_t count, Caller& caller) {
    const Turn turn(*this, caller);
    const api::Listener& told = studio_.session().listener();
    Asked asked = read_request(request, told);
    asked.request.count = count;
    std::vector<std::unique_ptr<sfumato_image>> images(count);
    studio_.draw(asked.request, api::prepare(asked.request, {}, told, api::all_facilities()), asked.origins,
                 [&](const api::Picture& picture, const api::Settings&) {
                   images.at(picture.index) = std::make_unique<sfumato_image>(picture);
                 });
    return images;
  }

 private:
  /// Has the model to itself, and what the model has to say goes to its caller.
  class Turn {
   public:
    Turn(sfumato_model& model, Caller& caller) : model_(model), lock_(model.turns_, std::defer_lock) {
      if (!model.is_in_own_process()) {
        fail(Fault::Input, "this model was opened before a fork, by another process. Open one in this process.");
      }
      if (model.holder_ == std::this_thread::get_id()) {
        fail(Fault::Input, "a callback cannot draw with the model that called it. Wait until that has returned.");
      }
      while (!lock_.try_lock_for(Caller::kAskingInterval)) {
        if (caller.is_cancelled()) caller.finish();
      }
      model.holder_ = std::this_thread::get_id();
      model.caller_ = &caller;
    }
    ~Turn() {
      model_.caller_ = nullptr;
      model_.holder_ = std::thread::id();
    }
    Turn(const Turn&) = delete;

   private:
    sfumato_model& model_;
    std::unique_lock<std::timed_mutex> lock_;
  };

  api::Listener listener() {
    const auto tell = [this](const auto& news) {
      if (Caller* caller = caller_) caller->tell(news);
    };
    return {.progress = tell,
            .message = tell,
            .cancelled =
                [this] {
                  Caller* caller = caller_;
                  return caller != nullptr && caller->is_cancelled();
                },
            .download = tell,
            .preview = [this](const api::Image& preview) { caller_.load()->show(preview); }};
  }

  void describe() {
    const pipeline::Model& model = studio_.session().model();
    const checkpoint::ModelSpec& spec = model.checkpoint.spec;
    std::vector<api::Message> unsaid;
    const api::Settings usual = pipeline::resolve({}, spec, unsaid);
    family_ = spec.family;
    device_ = api::repair_utf8(model.host.device.description());
    info_ = {
        .struct_size = sizeof info_,
        .path = studio_.session().options().model.c_str(),
        .family = family_.c_str(),
        .device = device_.c_str(),
        .width = usual.width,
        .height = usual.height,
        .steps = usual.sampling.steps,
        .cfg_scale = usual.guidance,
        .sampler = sfumato_sampler_name(static_cast<size_t>(usual.sampling.sampler)),
        .schedule = sfumato_schedule_name(static_cast<size_t>(usual.sampling.schedule)),
        .usual_clip_skip =
            std::ranges::max(spec.text_encoders, {}, &checkpoint::TextEncoderSpec::usual_clip_skip).usual_clip_skip,
        .max_clip_skip = pipeline::most_clip_skip(spec),
        .latent_factor = spec.vae.factor(),
        .has_safety_checker = spec.safety_checker ? 1 : 0};
  }

  const int64_t process_ = os::process_id();
  std::timed_mutex turns_;
  std::atomic<std::thread::id> holder_;
  /// Null between calls.
  std::atomic<Caller*> caller_;
  api::Studio studio_;
  std::string family_;
  std::string device_;
  sfumato_model_info info_{};
};

sfumato_status sfumato_model_open(const sfumato_model_options* options, const sfumato_callbacks* callbacks,
                                  sfumato_model** model) {
  return hand_over(model, "model", [&] {
    Caller caller(callbacks);
    auto opened = std::make_unique<sfumato_model>(read_options(options), caller);
    caller.finish();
    return opened;
  });
}

const sfumato_model_info* sfumato_model_describe(const sfumato_model* model) {
  return model == nullptr ? nullptr : &model->info();
}

void sfumato_model_free(sfumato_model* model) {
  if (model != nullptr && model->is_in_own_process()) delete model;
}

sfumato_status sfumato_generate(sfumato_model* model, const sfumato_request* request,
                                const sfumato_callbacks* callbacks, sfumato_image** images, size_t count) {
  return guarded([&] {
    api::check_limits({.count = static_cast<int64_t>(count)});
    const std::span results(&required(images, "images"), count);
    std::ranges::fill(results, nullptr);
    Caller caller(callbacks);
    auto drawn = required(model, "model").generate(request, std::ssize(results), caller);
    caller.finish();
    std::ranges::transform(drawn, results.begin(), [](auto& image) { return image.release(); });
  });
}
