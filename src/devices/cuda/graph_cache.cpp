#include "devices/cuda/graph_cache.h"

#include <algorithm>

namespace sfumato::devices::cuda {
namespace {

/// A graph costs about as much to launch as a few kernels do.
constexpr size_t kFewestNodes = 4;
constexpr size_t kMostSequences = 64;

/// A launch as the driver takes it. The driver copies what this points to.
struct Described {
  explicit Described(const Launch& launch) {
    for (const Address& buffer : launch.buffers) pointers.push_back(const_cast<Address*>(&buffer));
    pointers.push_back(const_cast<int32_t*>(launch.argument_block.data()));
    node = {launch.function, launch.tasks, 1, 1, launch.threads, 1, 1, launch.shared_bytes, pointers.data()};
  }

  std::vector<void*> pointers;
  KernelNodeParameters node{};
};

}  // namespace

void launch_directly(const Launch& launch, CUstream_st* stream) {
  driver().cuLaunchKernel(launch.function, launch.tasks, 1, 1, launch.threads, 1, 1, launch.shared_bytes, stream,
                          Described(launch).node.parameters, nullptr);
}

void GraphCache::run(std::vector<Launch> launches, CUstream_st* stream) {
  const auto known = std::ranges::find_if(sequences_, [&](const Sequence& sequence) {
    return std::ranges::equal(sequence.launches, launches, {}, &Launch::function, &Launch::function);
  });
  if (known == sequences_.end()) {
    for (const Launch& launch : launches) launch_directly(launch, stream);
    if (launches.size() >= kFewestNodes) sequences_.push_front({std::move(launches)});
    if (sequences_.size() > kMostSequences) sequences_.pop_back();
    return;
  }
  sequences_.splice(sequences_.begin(), sequences_, known);
  if (known->executable) {
    known->update(std::move(launches));
  } else {
    known->instantiate(std::move(launches));
  }
  driver().cuGraphLaunch(known->executable.get(), stream);
}

void GraphCache::forget(const CUfunc_st* function) {
  sequences_.remove_if(
      [&](const Sequence& sequence) { return std::ranges::count(sequence.launches, function, &Launch::function) > 0; });
}

void GraphCache::Sequence::instantiate(std::vector<Launch> latest) {
  launches = std::move(latest);
  graph = create<Graph>(driver().cuGraphCreate, 0);
  nodes.resize(launches.size());
  for (size_t index = 0; index < launches.size(); ++index) {
    CUgraphNode_st* const* previous = index == 0 ? nullptr : &nodes[index - 1];
    const Described launch(launches[index]);
    driver().cuGraphAddKernelNode_v2(&nodes[index], graph.get(), previous, previous ? 1 : 0, &launch.node);
  }
  executable = create<ExecutableGraph>(driver().cuGraphInstantiateWithFlags, graph.get(), 0);
}

// This leaves alone any launch of the graph that is already under way.
void GraphCache::Sequence::update(std::vector<Launch> latest) {
  for (size_t index = 0; index < launches.size(); ++index) {
    if (latest[index] == launches[index]) continue;
    const Described launch(latest[index]);
    driver().cuGraphExecKernelNodeSetParams_v2(executable.get(), nodes[index], &launch.node);
  }
  launches = std::move(latest);
}

}  // namespace sfumato::devices::cuda
