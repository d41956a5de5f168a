// The test driver's modules, launches and graphs.

#include <algorithm>
#include <cstring>

#include "cuda/emulated/driver_state.h"
#include "cuda/emulated/emulator.h"
#include "cuda/emulated/ptx.h"

using namespace sfumato::test;
using namespace sfumato::test::test_driver;

struct CUfunc_st {
  const KernelEntry* entry;
  unsigned most_shared_bytes = 48 << 10;
};

struct CUmod_st {
  CUfunc_st* function;
};

/// A launch, with its own copy of the parameters.
struct CUgraphNode_st {
  explicit CUgraphNode_st(const KernelNodeParameters& given) : launch(given) {
    const KernelEntry& entry = *live(launch.function).entry;
    require(launch.grid_x > 0 && launch.grid_x <= INT32_MAX && launch.block_x > 0, "a launch is empty or too large");
    require(launch.grid_y * launch.grid_z * launch.block_y * launch.block_z == 1, "only one dimension is emulated");
    require(launch.block_x <= entry.most_threads, "a block is beyond the kernel's launch bounds");
    require(launch.shared_bytes <= launch.function->most_shared_bytes,
            "a kernel has not asked for so much shared memory");
    require(!launch.extra && !launch.kernel && !launch.context, "only functions with lists of parameters are emulated");
    for (unsigned index = 0; index < entry.parameter_count; ++index) {
      const auto* bytes = static_cast<const std::byte*>(launch.parameters[index]);
      parameters.emplace_back(bytes, bytes + entry.parameter_bytes[index]);
    }
  }

  void run() {
    if (machine().loss != Result::Success && log().kernels_run >= machine().kernels_before_loss) {
      refuse(context().loss = machine().loss);
    }
    ++log().kernels_run;
    std::vector<void*> list(parameters.size());
    std::ranges::transform(parameters, list.begin(), [](std::vector<std::byte>& bytes) { return bytes.data(); });
    const KernelEntry& entry = *live(launch.function).entry;
    for (unsigned block = launch.grid_x; block-- > 0;) {
      const char* fault = ptx::run({block, launch.block_x, launch.shared_bytes, is_allocated}, entry.call,
                                   static_cast<void*>(list.data()));
      if (fault) require(false, fault, context().loss = Result::IllegalAddress);
    }
  }

  KernelNodeParameters launch;
  std::vector<std::vector<std::byte>> parameters;
};

struct CUgraph_st {
  /// Each depends on the one before.
  std::deque<CUgraphNode_st> nodes;
};

struct CUgraphExec_st {
  CUgraph_st* original;
  std::deque<CUgraphNode_st> nodes;
};

namespace {

void enqueue(CUstream_st* stream, const CUgraphNode_st& node) {
  live(stream).pending.emplace_back([copy = node]() mutable { copy.run(); });
}

}  // namespace

// A cubin runs on later GPUs of its own major version, and PTX on all later ones.
Result cuModuleLoadData(CUmod_st** module, const void* image) {
  return in_context([&] {
    const std::string text = static_cast<const char*>(image);
    const bool is_ptx = text.starts_with("compute_");
    if (!is_ptx && !text.starts_with("sm_")) refuse(Result::InvalidImage);
    const int level = std::stoi(text.substr(text.find('_') + 1));
    if (level > context().gpu.level || (!is_ptx && level / 10 != context().gpu.level / 10))
      refuse(Result::NoBinaryForGpu);
    log().ptx_modules += is_ptx ? 1 : 0;
    *module = adopt(CUmod_st{adopt(CUfunc_st{&emulated_kernel(text.substr(text.find('\n') + 1))})});
  });
}

Result cuModuleGetFunction(CUfunc_st** function, CUmod_st* module, const char* name) {
  return in_context([&] {
    require(std::strcmp(name, "run") == 0, "a module has no such function");
    *function = live(module).function;
  });
}

Result cuModuleUnload(CUmod_st* module) {
  return releasing([&] {
    require_idle("a module was unloaded");
    destroy(live(module).function);
    destroy(module);
  });
}

Result cuFuncSetAttribute(CUfunc_st* function, FunctionAttribute, int bytes) {
  return in_context([&] {
    require(bytes <= context().most_shared_bytes(), "this GPU has less shared memory");
    live(function).most_shared_bytes = bytes;
  });
}

Result cuLaunchKernel(CUfunc_st* function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                      unsigned block_y, unsigned block_z, unsigned shared_bytes, CUstream_st* stream, void** parameters,
                      void** extra) {
  return in_context([&] {
    ++log().direct_launches;
    enqueue(stream, CUgraphNode_st({function, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes,
                                    parameters, extra}));
  });
}

Result cuLaunchHostFunc(CUstream_st* stream, void (*function)(void*), void* data) {
  return in_context([&] { live(stream).pending.emplace_back([=] { function(data); }); });
}

Result cuGraphCreate(CUgraph_st** graph, unsigned flags) {
  return in_context([&] {
    require(flags == 0, "a graph has no flags");
    *graph = adopt(CUgraph_st{});
  });
}

Result cuGraphAddKernelNode_v2(CUgraphNode_st** node, CUgraph_st* graph, CUgraphNode_st* const* dependencies,
                               size_t count, const KernelNodeParameters* launch) {
  return in_context([&] {
    std::deque<CUgraphNode_st>& nodes = live(graph).nodes;
    require(nodes.empty() ? count == 0 : count == 1 && *dependencies == &nodes.back(), "kernels may run out of order");
    *node = &nodes.emplace_back(*launch);
  });
}

Result cuGraphInstantiateWithFlags(CUgraphExec_st** executable, CUgraph_st* graph, unsigned long long) {
  return in_context([&] {
    ++log().graphs_instantiated;
    *executable = adopt(CUgraphExec_st{graph, live(graph).nodes});
  });
}

Result cuGraphExecKernelNodeSetParams_v2(CUgraphExec_st* executable, CUgraphNode_st* node,
                                         const KernelNodeParameters* launch) {
  return in_context([&] {
    const std::deque<CUgraphNode_st>& originals = live(live(executable).original).nodes;
    const auto found = std::ranges::find(originals, node, [](const CUgraphNode_st& each) { return &each; });
    require(found != originals.end(), "a node is not of the graph that was instantiated");
    ++log().nodes_updated;
    executable->nodes[found - originals.begin()] = CUgraphNode_st(*launch);
  });
}

Result cuGraphLaunch(CUgraphExec_st* executable, CUstream_st* stream) {
  return in_context([&] {
    ++log().graph_launches;
    for (const CUgraphNode_st& node : live(executable).nodes) enqueue(stream, node);
  });
}

Result cuGraphExecDestroy(CUgraphExec_st* executable) {
  return releasing([&] { destroy(executable); });
}

Result cuGraphDestroy(CUgraph_st* graph) {
  return releasing([&] { destroy(graph); });
}
