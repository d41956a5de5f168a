// The test driver's devices, contexts, memory, streams and events.

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <mutex>
#include <new>
#include <utility>

#include "cuda/emulated/driver_state.h"

struct CUevent_st {
  unsigned flags;
  /// Null until it is recorded.
  CUstream_st* stream = nullptr;
  uint64_t place = 0;
  bool was_queried = false;
};

namespace sfumato::test::test_driver {
namespace {

struct Refusal {
  Result result;
};

/// Blocks of memory by where they start. They are born as NaN.
class Heap {
 public:
  void* allocate(size_t bytes) {
    void* start = std::memset(operator new(bytes, kAlignment), 0xff, bytes);
    sizes_[static_cast<std::byte*>(start)] = bytes;
    return start;
  }
  size_t free(void* start) {
    const auto block = sizes_.extract(static_cast<std::byte*>(start));
    require(!block.empty(), "memory was freed that is not allocated");
    operator delete(start, kAlignment);
    return block.mapped();
  }
  bool holds(const void* start, size_t bytes) const {
    const auto* first = static_cast<const std::byte*>(start);
    const auto block = sizes_.lower_bound(first);
    return block != sizes_.end() && first + bytes <= block->first + block->second;
  }
  bool empty() const { return sizes_.empty(); }

 private:
  static constexpr std::align_val_t kAlignment{256};
  std::map<const std::byte*, size_t, std::greater<>> sizes_;
};

std::mutex mutex;
bool started = false;
std::map<int, CUctx_st> contexts;
thread_local std::vector<CUctx_st*> context_stack;
Heap device_memory;
Heap pinned_memory;

Result call(const std::function<void()>& body) {
  const std::scoped_lock lock(mutex);
  try {
    require(started, "cuInit must come first", Result::NotInitialized);
    body();
    return Result::Success;
  } catch (const Refusal& refusal) {
    return refusal.result;
  }
}

const Gpu& gpu(int device) {
  require(device >= 0 && device < std::ssize(machine().gpus), "there is no such device");
  return machine().gpus[device];
}

void* pointer_to(Address address) { return std::bit_cast<void*>(address); }

void finish(const CUevent_st& event) {
  if (event.stream) live(event.stream).run_until(event.place);
}

}  // namespace

Machine& machine() {
  static Machine believed;
  return believed;
}

Log& log() {
  static Log kept;
  return kept;
}

void refuse(Result result) { throw Refusal{result}; }

void require(bool holds, const std::string& rule, Result result) {
  if (holds) return;
  fmt::print(stderr, "test driver: {}\n", rule);
  log().broken_rules.push_back(rule);
  refuse(result);
}

CUctx_st& context() {
  require(!context_stack.empty(), "this thread has no current context", Result::InvalidContext);
  return *context_stack.back();
}

Result releasing(const std::function<void()>& body) { return call(body); }

Result in_context(const std::function<void()>& body) {
  return call([&] {
    if (context().loss != Result::Success) refuse(context().loss);
    body();
  });
}

void require_idle(const std::string& what) {
  const bool idle = std::ranges::all_of(context().streams, [](CUstream_st* stream) { return stream->pending.empty(); });
  require(idle || context().loss != Result::Success, what + " while the GPU may still use it");
}

bool is_allocated(const void* start, unsigned long bytes) { return device_memory.holds(start, bytes); }

}  // namespace sfumato::test::test_driver

using namespace sfumato::test::test_driver;
namespace cuda = sfumato::devices::cuda;

void CUstream_st::run_until(uint64_t place) {
  for (; finished < place; ++finished) {
    pending.front()();
    pending.pop_front();
  }
}

extern "C" int cuDriverGetVersion(int* version) {
  *version = machine().driver_version;
  return 0;
}

Result cuInit(unsigned flags) {
  started = flags == 0 && machine().start == Result::Success;
  return machine().start;
}

Result cuGetErrorName(Result result, const char** name) {
  *name = result == Result::LaunchTimeout ? "CUDA_ERROR_LAUNCH_TIMEOUT" : nullptr;
  return *name ? Result::Success : Result::InvalidValue;
}

Result cuDeviceGetCount(int* count) {
  return call([&] { *count = static_cast<int>(machine().gpus.size()); });
}

Result cuDeviceGet(int* device, int ordinal) {
  return call([&] { gpu(*device = ordinal); });
}

Result cuDeviceGetName(char* name, int length, int device) {
  return call([&] { std::strncpy(name, gpu(device).name.c_str(), length); });
}

Result cuDeviceGetAttribute(int* value, DeviceAttribute attribute, int device) {
  return call([&] {
    switch (attribute) {
      case DeviceAttribute::Multiprocessors: *value = gpu(device).multiprocessors; break;
      case DeviceAttribute::Integrated: *value = 0; break;
      case DeviceAttribute::CapabilityMajor: *value = gpu(device).level / 10; break;
      case DeviceAttribute::CapabilityMinor: *value = gpu(device).level % 10; break;
      case DeviceAttribute::MostSharedBytes: *value = CUctx_st{gpu(device)}.most_shared_bytes(); break;
    }
  });
}

Result cuDeviceTotalMem_v2(size_t* bytes, int device) {
  return call([&] { *bytes = gpu(device).memory_bytes; });
}

Result cuDevicePrimaryCtxRetain(CUctx_st** handle, int device) {
  return call([&] {
    *handle = &contexts.try_emplace(device, gpu(device)).first->second;
    ++(*handle)->users;
  });
}

Result cuDevicePrimaryCtxRelease_v2(int device) {
  return call([&] {
    require(contexts.contains(device), "a context was released twice");
    if (--contexts.at(device).users > 0) return;
    const bool is_empty = contexts.extract(device).mapped().objects.empty();
    require(context_stack.empty(), "a context was left current");
    require(is_empty && (!contexts.empty() || (device_memory.empty() && pinned_memory.empty())),
            "something has leaked");
  });
}

Result cuCtxPushCurrent_v2(CUctx_st* handle) {
  return call([&] { context_stack.push_back(handle); });
}

Result cuCtxPopCurrent_v2(CUctx_st** handle) {
  return call([&] {
    *handle = &context();
    context_stack.pop_back();
  });
}

Result cuMemGetInfo_v2(size_t* free, size_t* total) {
  return in_context([&] {
    *total = context().gpu.memory_bytes;
    *free = *total - context().allocated_bytes;
  });
}

Result cuMemAlloc_v2(Address* address, size_t bytes) {
  return in_context([&] {
    require(bytes > 0, "an allocation is empty");
    if (bytes > context().gpu.memory_bytes - context().allocated_bytes) refuse(Result::OutOfMemory);
    context().allocated_bytes += bytes;
    *address = std::bit_cast<Address>(device_memory.allocate(bytes));
  });
}

// It "may" wait for the GPU, so a caller cannot count on that.
Result cuMemFree_v2(Address address) {
  return releasing([&] {
    require_idle("memory was freed");
    context().allocated_bytes -= device_memory.free(pointer_to(address));
  });
}

Result cuMemHostAlloc(void** start, size_t bytes, unsigned) {
  return in_context([&] { *start = pinned_memory.allocate(bytes); });
}

Result cuMemFreeHost(void* start) {
  return releasing([&] {
    require_idle("pinned memory was freed");
    pinned_memory.free(start);
  });
}

Result cuMemcpyHtoDAsync_v2(Address to, const void* from, size_t bytes, CUstream_st* stream) {
  return in_context([&] {
    require(device_memory.holds(pointer_to(to), bytes), "an upload is out of bounds");
    require(pinned_memory.holds(from, bytes), "an upload from memory that is not pinned is not asynchronous");
    live(stream).pending.emplace_back([=] { std::memcpy(pointer_to(to), from, bytes); });
  });
}

Result cuMemcpyDtoHAsync_v2(void* to, Address from, size_t bytes, CUstream_st* stream) {
  return in_context([&] {
    require(device_memory.holds(pointer_to(from), bytes), "a download is out of bounds");
    live(stream).pending.emplace_back([=] { std::memcpy(to, pointer_to(from), bytes); });
  });
}

Result cuStreamCreate(CUstream_st** stream, unsigned) {
  return in_context([&] { context().streams.insert(*stream = adopt(CUstream_st{})); });
}

Result cuStreamSynchronize(CUstream_st* stream) {
  return in_context([&] { live(stream).run_until(stream->end()); });
}

Result cuStreamDestroy_v2(CUstream_st* stream) {
  return releasing([&] {
    context().streams.erase(stream);
    destroy(stream);
  });
}

Result cuEventCreate(CUevent_st** event, unsigned flags) {
  return in_context([&] { *event = adopt(CUevent_st{flags}); });
}

Result cuEventRecord(CUevent_st* event, CUstream_st* stream) {
  return in_context([&] { live(event) = {event->flags, stream, live(stream).end()}; });
}

// Work that is pending never finishes at the first asking.
Result cuEventQuery(CUevent_st* event) {
  return in_context([&] {
    ++log().queries;
    const bool is_pending = live(event).stream && live(event->stream).finished < event->place;
    if (is_pending && (!std::exchange(event->was_queried, true) || machine().is_busy)) refuse(Result::NotReady);
    finish(*event);
  });
}

Result cuEventSynchronize(CUevent_st* event) {
  return in_context([&] {
    require((live(event).flags & cuda::kEventBlockingSync) != 0, "waiting for this event would spin");
    finish(*event);
  });
}

// Each thing in a stream takes a millisecond.
Result cuEventElapsedTime(float* milliseconds, CUevent_st* start, CUevent_st* stop) {
  return in_context([&] {
    for (CUevent_st* event : {start, stop}) {
      require(live(event).stream && (event->flags & cuda::kEventDisableTiming) == 0, "an event has no time");
      require(event->stream->finished >= event->place, "an event has not happened yet", Result::NotReady);
    }
    *milliseconds = static_cast<float>(stop->place - start->place);
  });
}

Result cuEventDestroy_v2(CUevent_st* event) {
  return releasing([&] { destroy(event); });
}
