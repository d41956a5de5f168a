#include "devices/webgpu/stream.h"

#include <algorithm>
#include <utility>

#include "base/shape.h"

namespace sfumato::devices::webgpu {
namespace {

/// Room for a batch of a thousand launches.
constexpr uint64_t kArgumentBufferBytes = 1024 * kArgumentAlignment;
/// The queue keeps a copy of what is written until its batch is done. At most three batches hold this much each.
constexpr uint64_t kMostWrittenBytes = 16 << 20;

void check_disjoint(std::vector<Range> ranges) {
  std::ranges::sort(ranges);
  const auto overlap = [](const Range& a, const Range& b) {
    return a.buffer == b.buffer && a.offset + a.size > b.offset;
  };
  // wgpu-native would let it pass, but browsers do not.
  ensure(std::ranges::adjacent_find(ranges, overlap) == ranges.end(), "a launch binds overlapping parts of a buffer");
}

}  // namespace

Stream::Stream(Connection& connection)
    : connection_(connection),
      api_(connection.api),
      argument_buffer_(
          connection.create_buffer(kArgumentBufferBytes, WGPUBufferUsage_Uniform | WGPUBufferUsage_CopyDst)) {}

void Stream::write(std::span<const std::byte> bytes, WGPUBuffer to, uint64_t offset) {
  // The queue does its writes ahead of the commands of their batch.
  if (encoder_ != nullptr) submit();
  while (!bytes.empty()) {
    const size_t size = std::min<uint64_t>(bytes.size(), kMostWrittenBytes - written_bytes_);
    api_.QueueWriteBuffer(connection_.queue(), to, offset, bytes.data(), size);
    connection_.check();
    bytes = bytes.subspan(size);
    offset += size;
    written_bytes_ += size;
    if (written_bytes_ < kMostWrittenBytes) continue;
    submit();
    while (!connection_.is_within(2)) continue;
  }
}

void Stream::dispatch(const Pipeline& pipeline, std::vector<Range> buffers, std::span<const int32_t> arguments,
                      runtime::Grid grid) {
  const uint32_t argument_bytes = pipeline.signature.argument_bytes;
  WGPUBindGroup group = bind_group(pipeline, std::move(buffers));
  if (arguments_.size() * sizeof(int32_t) + argument_bytes > kArgumentBufferBytes) submit();
  const auto offset = static_cast<uint32_t>(arguments_.size() * sizeof(int32_t));
  arguments_.insert(arguments_.end(), arguments.begin(), arguments.end());
  arguments_.resize((offset + argument_bytes) / sizeof(int32_t));

  if (pass_ == nullptr)
    pass_ = {api_.CommandEncoderBeginComputePass(encoder(), nullptr), api_.ComputePassEncoderRelease};
  api_.ComputePassEncoderSetPipeline(pass_, pipeline.handle);
  api_.ComputePassEncoderSetBindGroup(pass_, 0, group, 1, &offset);
  api_.ComputePassEncoderDispatchWorkgroups(pass_, grid.width, grid.height, 1);
  connection_.check();
}

void Stream::read(WGPUBuffer from, uint64_t offset, std::span<std::byte> to) {
  const uint64_t skipped = offset % 4;
  const uint64_t staged = round_up(skipped + to.size(), 4);
  reads_.push_back(
      {connection_.create_buffer(staged, WGPUBufferUsage_MapRead | WGPUBufferUsage_CopyDst), staged, skipped, to});
  end_pass();
  api_.CommandEncoderCopyBufferToBuffer(encoder(), from, offset - skipped, reads_.back().staging, 0, staged);
  connection_.check();
}

void Stream::submit() {
  connection_.check();
  if (encoder_ == nullptr && written_bytes_ == 0) return;
  if (!arguments_.empty()) {
    api_.QueueWriteBuffer(connection_.queue(), argument_buffer_, 0, arguments_.data(),
                          std::span(arguments_).size_bytes());
  }
  end_pass();
  const Owned<WGPUCommandBuffer> commands(api_.CommandEncoderFinish(encoder(), nullptr), api_.CommandBufferRelease);
  encoder_ = {};
  arguments_.clear();
  written_bytes_ = 0;
  connection_.submit(commands);
  for (const Read& read : std::span(reads_).subspan(std::exchange(submitted_reads_, reads_.size()))) {
    connection_.map(read.staging, read.staged_bytes);
  }
}

void Stream::deliver() {
  for (const Read& read : reads_) connection_.copy_mapped(read.staging, read.staged_bytes, read.skipped_bytes, read.to);
  reads_.clear();
  submitted_reads_ = 0;
}

void Stream::forget(WGPUBuffer buffer) {
  std::erase_if(bind_groups_,
                [&](const auto& entry) { return std::ranges::count(entry.first, buffer, &Range::buffer) > 0; });
}

WGPUBindGroup Stream::bind_group(const Pipeline& pipeline, std::vector<Range> buffers) {
  // With this the ranges also tell the layout.
  buffers.push_back({argument_buffer_, 0, pipeline.signature.argument_bytes});
  if (const auto found = bind_groups_.find(buffers); found != bind_groups_.end()) return found->second;

  check_disjoint(buffers);
  std::vector<WGPUBindGroupEntry> entries(buffers.size());
  for (uint32_t binding = 0; binding < entries.size(); ++binding) {
    entries[binding] = {nullptr, binding, buffers[binding].buffer, buffers[binding].offset, buffers[binding].size};
  }
  const WGPUBindGroupDescriptor descriptor{
      .layout = pipeline.layout, .entryCount = entries.size(), .entries = entries.data()};
  Owned<WGPUBindGroup> group(api_.DeviceCreateBindGroup(connection_.device(), &descriptor), api_.BindGroupRelease);
  connection_.check();
  return bind_groups_[std::move(buffers)] = std::move(group);
}

WGPUCommandEncoder Stream::encoder() {
  if (encoder_ == nullptr) {
    encoder_ = {api_.DeviceCreateCommandEncoder(connection_.device(), nullptr), api_.CommandEncoderRelease};
  }
  return encoder_;
}

void Stream::end_pass() {
  if (pass_ == nullptr) return;
  api_.ComputePassEncoderEnd(pass_);
  pass_ = {};
}

}  // namespace sfumato::devices::webgpu
