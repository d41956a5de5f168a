#include "schedule/gpu/shared_tile.h"

#include <algorithm>
#include <numeric>

namespace sfumato::schedule::gpu {
namespace {

constexpr int kUnitBytes = 16;

int64_t row_bytes(DType element, int64_t columns) {
  return (ceil_div(columns * size_of(element), kUnitBytes) | 1) * kUnitBytes;
}

}  // namespace

SharedTile::SharedTile(Emitter& emitter, const std::string& name, DType type, int64_t height, int64_t width, int stages)
    : element(type),
      rows(height),
      columns(width),
      stride(row_bytes(type, width) / size_of(type)),
      start(emitter.shared(name, kernel::scalar_of(type), stages * rows * stride)) {}

int64_t SharedTile::bytes(DType type, int64_t height, int64_t width) { return height * row_bytes(type, width); }

SharedTile SharedTile::stage(Value index) const {
  SharedTile later = *this;
  later.start = start + index * (rows * stride);
  return later;
}

void fill(Emitter& emitter, const SharedTile& tile, graph::NodeId node, int64_t run,
          const std::function<Source(Value, Value)>& source_of) {
  const int element_bytes = size_of(tile.element);
  const int widest = emitter.seamless_lanes(node, std::gcd(std::gcd(run, tile.columns), kUnitBytes / element_bytes));
  const bool can_copy = emitter.is_view_of(node, tile.element) && widest * element_bytes >= 4;
  const int lanes = can_copy ? widest : std::min(widest, emitter.problem().target.lanes);

  const auto fill_vector = [&](Value row, Value column) {
    const Source source = source_of(row, column);
    const Address to = tile.at(row, column);
    if (can_copy) {
      emitter.locate(node, source.pixel, source.channel,
                     [&](Address from) { to.copy_from(from, lanes, source.inside); });
    } else if (source.inside) {
      const Variable value(emitter.constant(0, lanes));
      emitter.when(source.inside, [&] { value.set(emitter.load(node, source.pixel, {source.channel, lanes})); });
      to.store(value.get());
    } else {
      to.store(emitter.load(node, source.pixel, {source.channel, lanes}));
    }
  };

  const int threads = emitter.kernel().group->threads;
  const int64_t across = tile.columns / lanes;
  const int64_t vectors = tile.rows * across;
  const Value thread = emitter.thread();
  // Unrolling lets each turn's address leave the enclosing loop. Many turns would take too many registers for that.
  constexpr int64_t kMostUnrolled = 8;
  if (vectors > kMostUnrolled * threads) {
    return emitter.loop(thread, vectors, threads, [&](Value at) { fill_vector(at / across, at % across * lanes); });
  }
  for (int64_t first = 0; first < vectors; first += threads) {
    emitter.when(below(thread + first, vectors, first + threads), [&] {
      const Value at = thread + first % across;
      fill_vector(at / across + first / across, at % across * lanes);
    });
  }
}

}  // namespace sfumato::schedule::gpu
