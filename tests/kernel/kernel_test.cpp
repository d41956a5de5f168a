#include <gmock/gmock.h>

#include <random>

#include "kernel/builder.h"
#include "kernel/interpreter.h"
#include "kernel/printer.h"
#include "kernel/simplifier.h"
#include "kernel/verifier.h"
#include "support/fails.h"

namespace sfumato::kernel {
namespace {

using test::Fails;

/// A kernel with one buffer, `out`, and one argument, `n`.
struct Small : Builder {
  Small() : Builder("small") {}

  const Address out = buffer("out", Space::Output, Scalar::F32);
  const Value n = argument("n");
};

std::vector<float> run(const Kernel& kernel, int64_t n, int64_t tasks = 1, size_t floats = 8) {
  verify(kernel);
  std::vector<float> out(floats);
  const std::span<std::byte> bytes = std::as_writable_bytes(std::span(out));
  interpret(kernel, {&bytes, 1}, {&n, 1}, 0, tasks);
  return out;
}

TEST(Interpreter, RunsLoopsBranchesAndVectors) {
  Small k;
  const Variable total(k.constant(0, 4));
  k.loop(1, k.n, 2,
         [&](Value i) { k.when(!(i < 2), [&] { total.set(multiply_add(k.iota(4), to_float(i), total.get())); }); });
  k.out.store(total.get());
  (k.out + 7).store(sum_lanes(total.get()));
  EXPECT_THAT(run(k.kernel(), 6), testing::ElementsAre(0, 8, 16, 24, 0, 0, 0, 48));
}

TEST(Interpreter, ReportsAnAccessOutOfBounds) {
  Small k;
  (k.out + k.n).store(k.constant(1, 4));
  EXPECT_THAT([&] { run(k.kernel(), 5); }, Fails(Fault::Internal, "out of bounds: 4 lanes at 5 of 8"));
}

TEST(Interpreter, ReportsARace) {
  Small k;
  (k.out + k.task()).store(k.constant(1, 2));
  EXPECT_THAT([&] { run(k.kernel(), 0, 2); }, Fails(Fault::Internal, "races with task 0"));
}

TEST(Interpreter, ReportsScratchLeftByAnotherTask) {
  Small k;
  const Address scratch = k.scratch("scratch", 1);
  k.when(k.task() < 1, [&] { scratch.store(k.constant(1)); });
  (k.out + k.task()).store(scratch.load());
  EXPECT_THAT([&] { run(k.kernel(), 0, 2); }, Fails(Fault::Internal, "reads element 0 before it is written"));
}

TEST(Verifier, RefusesAValueFromAClosedLoop) {
  Small k;
  Value inner;
  k.loop(k.n, [&](Value i) { inner = i + 1; });
  (k.out + inner).store(k.constant(0));
  EXPECT_THAT([&] { verify(k.kernel()); }, Fails(Fault::Internal, "out of scope"));
}

TEST(Verifier, RefusesMixedTypes) {
  Small k;
  k.out.store(k.constant(1) + k.n);
  EXPECT_THAT([&] { verify(k.kernel()); }, Fails(Fault::Internal, "types do not agree"));
}

TEST(Simplifier, FoldsSharesHoistsAndPrunes) {
  Small k;
  k.loop(k.n, [&](Value i) {
    k.loop(1, [&](Value once) {
      const Value unused = i * i;
      k.when(unused < 3, [] {});
      for (int row = 0; row < 2; ++row) (k.out + (i + row) * 4 + once).store(to_float(k.n * 2));
    });
  });
  EXPECT_EQ(print(simplify(k.kernel())),
            "kernel small {\n"
            "  output out : f32[]\n"
            "  argument n\n"
            "  %4 = multiply n, 2 : index\n"
            "  %5 = to_float %4 : f32\n"
            "  for %6 from 0 below n step 1 {\n"
            "    %7 = multiply %6, 4 : index\n"
            "    store out[%7], %5\n"
            "    store out[%7 + 4], %5\n"
            "  }\n"
            "}\n");
}

TEST(Simplifier, KeepsTheMeaningOfRandomIndexArithmetic) {
  for (unsigned seed = 0; seed < 500; ++seed) {
    std::mt19937 random(seed);
    Small k;
    const std::function<Value(Value, int)> expression = [&](Value i, int depth) {
      const int64_t literal = random() % 4;
      if (depth == 0) return std::array{i, k.n, k.task(), k.index(literal), k.index(-literal)}[random() % 5];
      const Value a = expression(i, depth - 1);
      const Value b = expression(i, static_cast<int>(random() % depth));
      return std::array{a + b,
                        a + b,
                        a - b,
                        a * literal,
                        literal * a,
                        max(a, 0) / (literal + 1),
                        a * b,
                        min(a, b),
                        max(a, 0) % (literal + 1),
                        select(a < b, a, literal)}[random() % 10];
    };
    k.loop(k.n, k.n + static_cast<int64_t>(random() % 5), 1,
           [&](Value i) { (k.out + k.task() * 4 + (i - k.n)).store(to_float(expression(i, 4))); });
    ASSERT_EQ(run(simplify(k.kernel()), 3, 2), run(k.kernel(), 3, 2)) << "seed " << seed;
  }
}

TEST(Fingerprint, IgnoresNamesAndNothingElse) {
  Small k;
  k.out.store(k.constant(1));
  Kernel renamed = k.kernel();
  renamed.name = renamed.memories[0].name = renamed.arguments[0] = "other";
  EXPECT_EQ(fingerprint(renamed), fingerprint(k.kernel()));
  Small two;
  two.out.store(two.constant(2));
  EXPECT_NE(fingerprint(two.kernel()), fingerprint(k.kernel()));
}

}  // namespace
}  // namespace sfumato::kernel
