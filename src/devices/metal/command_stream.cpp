#include "devices/metal/command_stream.h"

#include "base/error.h"

namespace sfumato::devices::metal {
namespace {

/// The executor bounds a batch's arithmetic. These let the GPU start early, and bound the memory that copies hold.
constexpr int kCommandsInBatch = 64;
constexpr uint64_t kCopiedBytesInBatch = 16 << 20;
constexpr size_t kBatchesInFlight = 8;

constexpr NSUInteger kCommandBufferStatusCompleted = 4;

/// By MTLCommandBufferError.
std::string_view remedy_for(NSInteger code) {
  constexpr NSInteger kTimeout = 2;
  constexpr NSInteger kOutOfMemory = 8;
  constexpr NSInteger kDeviceRemoved = 11;
  switch (code) {
    case kTimeout: return "macOS stopped it for taking too long: close other programs that use the GPU, and try again";
    case kOutOfMemory: return "It ran out of memory: close other programs, or set a lower --max-memory";
    case kDeviceRemoved: return "It was unplugged: connect it again, or choose another --device";
    default: return "Try again, or choose another --device";
  }
}

}  // namespace

CommandStream::CommandStream(const Object& device)
    : gpu_name_(device.text("name")), queue_(device.send<Object>("newCommandQueue")) {
  if (!queue_) fail(Fault::Environment, "Metal cannot open {}. Choose another --device.", gpu_name_);
}

// Metal aborts if an encoder is released before it has ended.
CommandStream::~CommandStream() { end_encoding(); }

uint64_t CommandStream::dispatch(const std::function<void(const Object&)>& encode) {
  encode(encoder(Encoder::Compute));
  return count_command();
}

uint64_t CommandStream::copy(Place from, Place to, NSUInteger bytes, std::function<void()> then) {
  encoder(Encoder::Blit)
      .send("copyFromBuffer:sourceOffset:toBuffer:destinationOffset:size:", from.buffer, from.offset, to.buffer,
            to.offset, bytes);
  if (then) open_.afterwards.push_back(std::move(then));
  open_.copied_bytes += bytes;
  return count_command();
}

const Object& CommandStream::encoder(Encoder kind) {
  fail_if_lost();
  if (encoder_kind_ == kind) return encoder_;
  end_encoding();
  if (!open_.commands) {
    await(kBatchesInFlight - 1);
    open_.commands = queue_.send<Object>("commandBuffer");
    ++opened_;
  }
  if (open_.commands) {
    encoder_ = open_.commands.send<Object>(kind == Encoder::Compute ? "computeCommandEncoder" : "blitCommandEncoder");
  }
  if (!encoder_) failure_ = fmt::format("{} takes no more commands. {}.", gpu_name_, remedy_for(0));
  fail_if_lost();
  encoder_kind_ = kind;
  return encoder_;
}

void CommandStream::end_encoding() {
  if (encoder_) encoder_.send("endEncoding");
  encoder_ = {};
  encoder_kind_ = Encoder::None;
}

uint64_t CommandStream::count_command() {
  if (++open_.count == kCommandsInBatch || open_.copied_bytes >= kCopiedBytesInBatch) commit();
  return opened_;
}

void CommandStream::commit() {
  fail_if_lost();
  if (!open_.commands) return;
  end_encoding();
  open_.commands.send("commit");
  open_.completion =
      std::async(std::launch::async, [commands = open_.commands] { commands.send("waitUntilCompleted"); });
  committed_.push_back(std::exchange(open_, {}));
}

bool CommandStream::await(size_t unfinished, std::optional<std::chrono::milliseconds> patience) {
  fail_if_lost();
  while (committed_.size() > unfinished) {
    if (patience && committed_.front().completion.wait_for(*patience) != std::future_status::ready) return false;
    retire_oldest();
  }
  return true;
}

void CommandStream::finish() {
  commit();
  await(0);
}

bool CommandStream::has_finished(uint64_t batch) {
  await(0, std::chrono::milliseconds(0));
  return batch <= finished_;
}

void CommandStream::retire_oldest() {
  const Batch batch = std::move(committed_.front());
  committed_.pop_front();
  batch.completion.wait();
  if (batch.commands.send<NSUInteger>("status") != kCommandBufferStatusCompleted) {
    const auto error = batch.commands.send<Object>("error");
    failure_ = fmt::format("{} failed while drawing: {}. {}.", gpu_name_, Object::describe(error),
                           remedy_for(error ? error.send<NSInteger>("code") : 0));
  }
  fail_if_lost();
  for (const std::function<void()>& then : batch.afterwards) then();
  ++finished_;
}

void CommandStream::fail_if_lost() const {
  if (!failure_.empty()) fail_with_message(Fault::Environment, failure_);
}

}  // namespace sfumato::devices::metal
