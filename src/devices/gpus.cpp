#include "devices/gpus.h"

#include "base/error.h"

#ifdef SFUMATO_HAS_CUDA
#include "devices/cuda/cuda_gpus.h"
#endif
#ifdef SFUMATO_HAS_METAL
#include "devices/metal/metal_gpus.h"
#endif
#ifdef SFUMATO_HAS_VULKAN
#include "devices/vulkan/vulkan_gpus.h"
#endif
#ifdef SFUMATO_HAS_WEBGPU
#include "devices/webgpu/webgpu_gpus.h"
#endif

namespace sfumato::devices {

std::vector<Gpu> find_gpus([[maybe_unused]] target::Architecture back_end) {
#ifdef SFUMATO_HAS_CUDA
  if (back_end == target::Architecture::Cuda) return find_cuda_gpus();
#endif
#ifdef SFUMATO_HAS_METAL
  if (back_end == target::Architecture::Metal) return find_metal_gpus();
#endif
#ifdef SFUMATO_HAS_VULKAN
  if (back_end == target::Architecture::Vulkan) return find_vulkan_gpus();
#endif
#ifdef SFUMATO_HAS_WEBGPU
  if (back_end == target::Architecture::WebGpu) return find_webgpu_gpus();
#endif
  fail(Fault::Environment, "this build of Sfumato leaves the back end out. docs/install.md says what it needs.");
}

}  // namespace sfumato::devices
