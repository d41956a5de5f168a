// wgpu-native itself, with one of its functions wrapped so that something goes wrong at a chosen moment.

#include <cstdlib>

#include "devices/webgpu/api.h"
#include "devices/webgpu/webgpu_gpus.h"
#include "support/fails.h"
#include "support/temp_variable.h"
#include "webgpu/adapter.h"

namespace sfumato::test {
namespace {

using devices::webgpu::Api;
using runtime::BufferView;

Api real;
WGPUDevice opened = nullptr;

class WebGpuFault : public OnWebGpu {
 protected:
  void open(const std::function<void(Api&)>& wrap = {}) {
    Api api = real = devices::webgpu::load_api();
    api.DeviceGetQueue = [](WGPUDevice device) { return real.DeviceGetQueue(opened = device); };
    if (wrap) wrap(api);
    device_ = devices::find_webgpu_gpus(api).front().open(target::find_preset("webgpu").value());
    buffer_ = device_->allocate(sizeof value_);
  }

  float round_trip(float value) {
    device_->upload(std::as_bytes(std::span(&value, 1)), BufferView::of(*buffer_));
    device_->download(BufferView::of(*buffer_), std::as_writable_bytes(std::span(&value_, 1)));
    device_->wait();
    return value_;
  }

  void expect_lost() {
    const auto is_lost = Fails(Fault::Environment, "WebGPU lost the device");
    EXPECT_THAT([&] { round_trip(2); }, is_lost);
    EXPECT_THAT([&] { device_->idle(); }, is_lost);
    EXPECT_THAT([&] { device_->allocate(4); }, is_lost);
    open();
    EXPECT_EQ(round_trip(3), 3);
  }

  float value_ = 0;
  std::unique_ptr<runtime::Buffer> buffer_;
  std::unique_ptr<runtime::Device> device_;
};

TEST_F(WebGpuFault, DeviceLostBetweenCalls) {
  open();
  EXPECT_EQ(round_trip(1), 1);
  real.DeviceDestroy(opened);
  expect_lost();
}

// This is where a driver reports a loss, and wgpu-native answers it with a panic.
TEST_F(WebGpuFault, DeviceLostWhileSubmitting) {
  open([](Api& api) {
    api.QueueSubmit = [](WGPUQueue queue, size_t count, const WGPUCommandBuffer* commands) {
      real.DeviceDestroy(opened);
      real.QueueSubmit(queue, count, commands);
    };
  });
  expect_lost();
}

TEST_F(WebGpuFault, DeviceLostWhileWaiting) {
  open([](Api& api) {
    api.DevicePoll = [](WGPUDevice, WGPUBool, const WGPUSubmissionIndex*) -> WGPUBool { std::abort(); };
  });
  expect_lost();
}

TEST_F(WebGpuFault, RefusedMemoryIsAnErrorThatPasses) {
  open([](Api& api) {
    api.DeviceCreateBuffer = [](WGPUDevice device, const WGPUBufferDescriptor* wanted) {
      WGPUBufferDescriptor asked = *wanted;
      if (asked.size == 3 << 20) asked.size = uint64_t{1} << 50;
      return real.DeviceCreateBuffer(device, &asked);
    };
  });
  EXPECT_THAT([&] { device_->allocate(3 << 20); }, Fails(Fault::Environment, "refused 3.0 MiB"));
  EXPECT_EQ(round_trip(4), 4);
}

TEST(WebGpuLibrary, SaysWhatIsWrongWithIt) {
  const auto loading = [](const char* library) {
    return [library] {
      const TempVariable chosen("SFUMATO_WGPU_NATIVE", library);
      devices::find_webgpu_gpus();
    };
  };
  EXPECT_THAT(loading("/absent/wgpu.so"),
              Fails(Fault::Environment, "/absent/wgpu.so was not found. Install wgpu-native 27"));
  EXPECT_THAT(loading("libm.so.6"), Fails(Fault::Environment, "libm.so.6 lacks wgpuGetVersion"));
}

}  // namespace
}  // namespace sfumato::test
