// What the IR means for a GPU's group of threads, and the faults that the verifier and the interpreter find there.

#include <gmock/gmock.h>

#include <numeric>

#include "kernel/builder.h"
#include "kernel/interpreter.h"
#include "kernel/simplifier.h"
#include "kernel/verifier.h"
#include "support/fails.h"

namespace sfumato::kernel {
namespace {

using test::Fails;
using testing::ElementsAre;

/// Reads `in`, which counts from zero, and writes `out`.
struct Team : Builder {
  explicit Team(Group group = {4}) : Builder("team", group) {}

  std::vector<float> run(size_t floats = 4) const {
    verify(kernel());
    std::vector<float> counting(256);
    std::iota(counting.begin(), counting.end(), 0.0F);
    std::vector<float> result(floats);
    const std::array buffers{std::as_writable_bytes(std::span(counting)), std::as_writable_bytes(std::span(result))};
    interpret(simplify(kernel()), buffers, {}, 0, 1);
    return result;
  }

  const Address in = buffer("in", Space::Input, Scalar::F32);
  const Address out = buffer("out", Space::Output, Scalar::F32);
  const Address tile = shared("tile", Scalar::F32, 8);
  const Value me = thread();
};

void reverse(Team& k, bool with_barrier) {
  (k.tile + k.me).store((k.in + k.me).load());
  if (with_barrier) k.barrier();
  (k.out + k.me).store((k.tile + (3 - k.me)).load());
}

TEST(Group, SharesMemoryOnlyAcrossABarrier) {
  Team ordered;
  reverse(ordered, true);
  EXPECT_THAT(ordered.run(), ElementsAre(3, 2, 1, 0));
  (ordered.tile + ordered.me).store(ordered.constant(0));
  EXPECT_THAT([&] { ordered.run(); }, Fails(Fault::Internal, "races with another thread's use of element 0"));

  Team unordered;
  reverse(unordered, false);
  EXPECT_THAT([&] { unordered.run(); }, Fails(Fault::Internal, "races with another thread's write of element 3"));
}

TEST(Group, ReportsTwoThreadsWritingOneOutput) {
  Team k;
  (k.out + k.me / 2).store(k.constant(1));
  EXPECT_THAT([&] { k.run(); }, Fails(Fault::Internal, "races with another thread's write of element 0"));
}

TEST(Group, ReportsAMisalignedVector) {
  Team k;
  (k.out + k.me).store(sum_lanes((k.in + k.me).load(2)));
  EXPECT_THAT([&] { k.run(); }, Fails(Fault::Internal, "is misaligned: 2 lanes at 1"));
}

TEST(Group, CopiesArriveOnlyOnceAwaited) {
  const auto copy = [](int still_pending) {
    Team k;
    (k.tile + k.me).copy_from(k.in + k.me * 100 + 7, 1, k.me < 3);
    k.commit_copies();
    k.commit_copies();
    k.await_copies(still_pending);
    (k.out + k.me).store((k.tile + k.me).load());
    return k.run();
  };
  EXPECT_THAT(copy(1), ElementsAre(7, 107, 207, 0));
  EXPECT_THAT([&] { copy(2); }, Fails(Fault::Internal, "before its copy is awaited"));
}

TEST(Group, ThreadsLoopAndShuffleEachInTheirOwnWay) {
  Team k;
  const Variable total(k.constant(0));
  k.loop(k.me + 1, [&](Value i) { total.set(total.get() + to_float(i)); });
  (k.out + k.me).store(shuffle_xor(total.get(), 2));
  EXPECT_THAT(k.run(), ElementsAre(3, 6, 0, 1));
}

TEST(Group, RefusesABarrierThatSomeThreadsMayMiss) {
  Team k;
  k.when(k.me < 2, [&] { k.barrier(); });
  EXPECT_THAT([&] { k.run(); }, Fails(Fault::Internal, "not every thread is sure to come here"));
}

TEST(Group, StoresRoundToTheMemorysType) {
  Team k({2});
  const Address half = k.shared("half", Scalar::F16, 2) + k.me;
  half.store(to_float(k.me) * 2 + 2049);
  (k.out + k.me).store(half.load());
  EXPECT_THAT(k.run(2), ElementsAre(2048, 2052));
}

// The left factor's element (row, k) is 16 row + k, and the right picks its column n + 8.
TEST(Group, HoldsSumsAsTheKnownLayoutSays) {
  Team k({32, MatrixAtom{.rows = 16, .columns = 8, .depth = 16, .threads = 32, .known_layout = true}});
  const Address left = k.shared("left", Scalar::F16, 256);
  const Address right = k.shared("right", Scalar::F16, 128);
  k.loop(k.me, 256, 32, [&](Value i) { (left + i).store(to_float(i)); });
  k.loop(k.me, 128, 32, [&](Value i) {
    const Value distance = abs(to_float(i % 16 - i / 16 - 8));
    (right + i).store(select(distance < 1, k.constant(1), 0));
  });
  k.barrier();
  const Value picker = right.load_transposed(16);
  (k.out + k.me * 4).store(unpack(matrix_multiply_add(left.load_fragment(Scalar::Left, 16), picker, k.zero_sums())));
  const std::vector<float> held = k.run(128);
  // Thread 6 has columns 4 and 5 of rows 1 and 9.
  EXPECT_THAT(std::vector(held.begin() + 24, held.begin() + 28), ElementsAre(28, 29, 156, 157));
}

}  // namespace
}  // namespace sfumato::kernel
