#include "formats/strided.h"

#include <algorithm>
#include <cstring>
#include <span>
#include <utility>
#include <vector>

#include "base/error.h"

namespace sfumato::formats {
namespace {

/// A dimension, with the bytes from one index to the next in the file and in row-major order.
struct Axis {
  uint64_t extent = 0;
  uint64_t stored = 0;
  uint64_t ordered = 0;
};

class GatheredSource final : public ByteSource {
 public:
  /// The last axis counts an element's bytes.
  GatheredSource(StoredTensor first, std::vector<Axis> axes) : first_(std::move(first)), axes_(std::move(axes)) {}

  const std::string& name() const override { return first_.file->name(); }
  uint64_t size() const override { return axes_.front().extent * axes_.front().ordered; }

  /// Any range is a few boxes, each as many whole slices as start where the last box ended.
  void read(uint64_t offset, std::span<std::byte> out) const override {
    ensure(offset <= size() && out.size() <= size() - offset, "a read goes past the end of a tensor in {}", name());
    std::vector<std::byte> buffer;
    while (!out.empty()) {
      const auto outer = std::ranges::find_if(
          axes_, [&](const Axis& axis) { return offset % axis.ordered == 0 && axis.ordered <= out.size(); });
      std::vector<Axis> box(outer, axes_.end());
      box.front().extent =
          std::min<uint64_t>(out.size() / outer->ordered, outer->extent - offset / outer->ordered % outer->extent);
      const uint64_t bytes = box.front().extent * outer->ordered;

      uint64_t start = first_.offset;
      for (const Axis& axis : axes_) start += offset / axis.ordered % axis.extent * axis.stored;
      std::sort(box.begin(), box.end() - 1, [](const Axis& a, const Axis& b) { return a.stored > b.stored; });
      gather(box, start, out.data(), buffer);
      offset += bytes;
      out = out.subspan(bytes);
    }
  }

 private:
  /// Goes through the file in its own order, in reads that are mostly of use and never large.
  void gather(std::span<const Axis> box, uint64_t start, std::byte* out, std::vector<std::byte>& buffer) const {
    constexpr uint64_t kCheapRead = 4 << 10;
    constexpr uint64_t kLargestRead = 4 << 20;
    uint64_t wanted = 1;
    uint64_t reach = 1;
    for (const Axis& axis : box) {
      wanted *= axis.extent;
      reach += (axis.extent - 1) * axis.stored;
    }
    if (reach <= std::clamp(4 * wanted, kCheapRead, kLargestRead)) {
      buffer.resize(reach);
      first_.file->read(start, buffer);
      return copy(box, buffer.data(), out);
    }
    const Axis& outer = box.front();
    if (outer.extent == 1) return gather(box.subspan(1), start, out, buffer);
    std::vector<Axis> half(box.begin(), box.end());
    const uint64_t middle = half.front().extent = outer.extent / 2;
    gather(half, start, out, buffer);
    half.front().extent = outer.extent - middle;
    gather(half, start + middle * outer.stored, out + middle * outer.ordered, buffer);
  }

  static void copy(std::span<const Axis> box, const std::byte* from, std::byte* to) {
    const auto [extent, stored, ordered] = box.front();
    if (box.size() == 1) return static_cast<void>(std::memcpy(to, from, extent));
    for (uint64_t index = 0; index < extent; ++index) copy(box.subspan(1), from + index * stored, to + index * ordered);
  }

  StoredTensor first_;
  std::vector<Axis> axes_;
};

}  // namespace

StoredTensor in_row_major_order(StoredTensor first, const Dims& strides) {
  if (byte_count(first.info) == 0) return first;
  const uint64_t element = size_of(first.info.dtype);
  std::vector<Axis> axes{{element, 1, 1}};
  for (size_t dim = strides.size(); dim-- > 0;) {
    const uint64_t extent = first.info.dims[dim];
    // The stride of a single index means nothing.
    if (extent > 1) axes.insert(axes.begin(), {extent, strides[dim] * element, axes[0].extent * axes[0].ordered});
  }
  if (std::ranges::all_of(axes, [](const Axis& axis) { return axis.stored == axis.ordered; })) return first;
  TensorInfo info = first.info;
  return {std::move(info), std::make_shared<GatheredSource>(std::move(first), std::move(axes))};
}

}  // namespace sfumato::formats
