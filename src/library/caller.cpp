#include "library/caller.h"

#include <utility>

#include "library/arguments.h"
#include "library/image.h"
#include "pipeline/phase_names.h"

namespace sfumato::library {

Caller::Caller(const sfumato_callbacks* callbacks)
    : callbacks_(callbacks == nullptr ? sfumato_callbacks{} : read_struct(callbacks, "callbacks")) {}

void Caller::tell(const api::Progress& progress) {
  report({.struct_size = sizeof(sfumato_progress),
          // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): a literal, which has its zero byte.
          .phase = name_of(progress.phase).data(),
          .fraction = progress.fraction,
          .step = progress.step,
          .steps = progress.steps,
          .image = progress.image,
          .images = progress.images,
          .pass = progress.pass,
          .passes = progress.passes});
}

void Caller::tell(const api::Download& download) {
  report({.struct_size = sizeof(sfumato_progress),
          .phase = "download",
          .fraction = download.total == 0 ? 0 : static_cast<double>(download.bytes) / download.total,
          .step = static_cast<int64_t>(download.bytes),
          .steps = static_cast<int64_t>(download.total),
          .passes = 1});
}

void Caller::tell(const api::Message& message) {
  {
    const std::lock_guard lock(mutex_);
    untold_.push_back(message);
  }
  if (is_own_thread()) pass_on_messages();
}

void Caller::show(const api::Image& preview) {
  if (callbacks_.preview == nullptr || !is_own_thread() || cancelled_) return;
  const sfumato_image image({.index = preview.index, .seed = preview.seed, .pixels = api::pixels_of(preview)});
  callbacks_.preview(callbacks_.context, &image, preview.index, preview.step);
  ask();
}

bool Caller::is_cancelled() {
  if (is_own_thread() && Clock::now() >= next_asking_) {
    pass_on_messages();
    ask();
  }
  return cancelled_;
}

void Caller::finish() {
  pass_on_messages();
  ask();
  api::Listener{.cancelled = [this] { return cancelled_.load(); }}.check_cancelled();
}

void Caller::report(const sfumato_progress& progress) {
  if (callbacks_.progress == nullptr || !is_own_thread() || cancelled_) return;
  callbacks_.progress(callbacks_.context, &progress);
  ask();
}

void Caller::pass_on_messages() {
  std::unique_lock lock(mutex_);
  const std::vector<api::Message> messages = std::exchange(untold_, {});
  lock.unlock();
  for (const api::Message& message : messages) {
    if (callbacks_.message == nullptr || cancelled_) return;
    callbacks_.message(callbacks_.context, message.kind == api::Message::Kind::Warning ? SFUMATO_WARNING : SFUMATO_NOTE,
                       api::repair_utf8(message.text).c_str());
    ask();
  }
}

void Caller::ask() {
  if (!cancelled_ && callbacks_.cancelled != nullptr) cancelled_ = callbacks_.cancelled(callbacks_.context) != 0;
  next_asking_ = Clock::now() + kAskingInterval;
}

}  // namespace sfumato::library
