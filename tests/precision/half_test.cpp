// The demo model at f16, on a GPU with the target that SFUMATO_TEST_TARGET names. Only trained weights round as real
// ones do.

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <cmath>
#include <deque>
#include <numeric>

#include "api/back_ends.h"
#include "api/devices.h"
#include "api/session.h"
#include "graph/interpreter.h"
#include "image/png.h"
#include "os/environment.h"
#include "os/file.h"
#include "support/psnr.h"
#include "support/shape_classifier.h"
#include "support/temp_folder.h"
#include "support/temp_variable.h"

namespace sfumato::test {
namespace {

constexpr float kLargestHalf = 65504;
using Pixels = std::vector<uint8_t>;

/// The model, changed so that it still draws, but with values that f16 cannot hold. Its weights all still fit.
class Overflowing final : public TensorSource {
 public:
  Overflowing(std::shared_ptr<const TensorSource> real, int64_t heads) : real_(std::move(real)), heads_(heads) {}

  const TensorInfo* find(std::string_view name) const override { return real_->find(name); }
  void read(std::string_view name, uint64_t byte_offset, std::span<std::byte> out) const override {
    std::vector<float> values = real_->read_floats(name);
    if (name.starts_with("vae.")) enlarge_stream(name, values);
    if (name.starts_with("unet.")) raise_scores(name, values);
    const DType dtype = info(name).dtype;
    encode_floats(dtype, std::span(values).subspan(byte_offset / size_of(dtype), out.size() / size_of(dtype)), out);
  }

 private:
  static bool has(std::string_view name, std::string_view part) { return name.find(part) != std::string_view::npos; }

  /// Scales all that is added to the VAE's residual stream, as SDXL's training did. The norms that read it undo that.
  static void enlarge_stream(std::string_view name, std::vector<float>& values) {
    const bool adds = has(name, "conv_in.") || has(name, "conv2.") || has(name, "to_out.");
    const bool passes_on = has(name, "conv_shortcut.") || has(name, "upsamplers.");
    if (!adds && !(passes_on && name.ends_with(".bias"))) return;
    for (float& value : values) value *= 0x1p15F;
  }

  /// Makes one channel of self-attention's input 1, and from it the first of each head's queries and keys 1024. That
  /// adds the same to every score, which the softmax undoes.
  void raise_scores(std::string_view name, std::vector<float>& values) const {
    if (has(name, "transformer_blocks.") && has(name, ".norm1.")) values[0] = name.ends_with(".bias") ? 1 : 0;
    if (!has(name, "attn1.to_q.") && !has(name, "attn1.to_k.")) return;
    const int64_t width = info(name).dims[0];
    for (int64_t row = 0; row < width; row += width / heads_) {
      std::fill_n(&values[row * width], width, 0);
      values[row * width] = 1024;
    }
  }

  std::shared_ptr<const TensorSource> real_;
  int64_t heads_;
};

struct Extremes {
  float decoder_value = 0;
  float denoiser_score = 0;
};

/// Watches a program run in f32.
class Gauge final : public runtime::Observer {
 public:
  Gauge(const compiler::Compilation& compilation, const TensorSource& weights, Extremes& seen)
      : compilation_(compilation), weights_(weights), seen_(seen) {}

  void after_operation(const runtime::Executor& executor, size_t index) override {
    const graph::Graph& graph = compilation_.graph;
    const graph::Fusion& fusion = compilation_.fusions[index];
    const runtime::Operation& operation = compilation_.program.operations[index];
    const auto read = [&](graph::NodeId id, const runtime::Placement& place) {
      std::vector<float> values(graph[id].shape.elements());
      executor.download(place, std::as_writable_bytes(std::span(values)));
      executor.device().wait();
      return values;
    };
    const graph::Op op = graph[fusion.anchor.value_or(fusion.root)].op;
    if (graph.name == "decoder" && op == graph::Op::Conv) {
      for (const float value : read(fusion.root, operation.result)) {
        seen_.decoder_value = std::max(seen_.decoder_value, std::abs(value));
      }
    }
    if (graph.name != "denoiser" || op != graph::Op::Attention) return;

    graph::Interpreter interpreter(graph, weights_);
    for (size_t at = 0; at < fusion.operands.size(); ++at) {
      interpreter.bind(fusion.operands[at], read(fusion.operands[at], operation.operands[at]));
    }
    const graph::Node& attention = graph[fusion.anchor.value_or(fusion.root)];
    const int64_t head = attention.shape.channels / attention.attributes.groups;
    const auto query = interpreter.pixel(attention.operands[0], 0).first(head);
    const auto key = interpreter.pixel(attention.operands[1], 0);
    const float score = std::inner_product(query.begin(), query.end(), key.begin(), 0.0F) / std::sqrt(1.0F * head);
    seen_.denoiser_score = std::max(seen_.denoiser_score, score);
  }

 private:
  const compiler::Compilation& compilation_;
  const TensorSource& weights_;
  Extremes& seen_;
};

class HalfPrecision : public testing::Test {
 protected:
  void SetUp() override {
    const std::vector<api::DeviceInfo> usable = api::list_devices().usable;
    if (std::ranges::any_of(
            usable, [&](const api::DeviceInfo& device) { return std::ranges::count(device.targets, target) > 0; })) {
      return;
    }
    ASSERT_NE(os::environment_variable("CI"), "true");
    GTEST_SKIP() << "no device here runs " << target;
  }

  static api::Options on(const std::string& target) {
    return {.model = SFUMATO_DEMO_MODEL,
            .device = {.device = std::string(api::back_end_of(target)), .target = target, .self_test = false}};
  }
  static void make_overflow(api::Session& session) {
    checkpoint::Checkpoint& model = session.model().checkpoint;
    model.tensors = std::make_shared<Overflowing>(model.tensors, model.spec.unet.middle.front().heads);
    session.model().weights = {};
  }
  /// As tests/oracle/demo.py asks for "short".
  static Pixels draw(api::Session& session, const pipeline::Observe& observe = {}) {
    Pixels pixels;
    session.generate(
        {.prompt = "a red circle on a white background",
         .steps = 4,
         .sampler = pipeline::Sampler::Euler,
         .schedule = pipeline::Schedule::Trailing,
         .seed = 42},
        [&](const api::Image& image, const api::Settings&) { pixels = image.rgb; }, observe);
    return pixels;
  }

  const std::string target = os::environment_variable("SFUMATO_TEST_TARGET").value_or("vulkan:f16");
  const TempFolder cache;
  const TempVariable cache_variable{"SFUMATO_CACHE", cache.path()};
};

TEST_F(HalfPrecision, DrawsWhatDiffusersDrawsEvenWhereItWouldOverflow) {
  api::Session half(on(target));
  ASSERT_EQ(half.model().options.compiler.precision, Precision::Half);
  const auto reference = os::open_file(SFUMATO_TEST_DIR "/oracle/demo/short.png");
  const double plain = psnr(draw(half), image::read_png(*reference, image::Pixels::Read).rgb);
  EXPECT_GE(plain, 35);

  api::Session single(on("cpu"));
  make_overflow(single);
  Extremes seen;
  std::deque<Gauge> gauges;
  const Pixels expected = draw(single, [&](const compiler::Compilation& compilation) {
    return &gauges.emplace_back(compilation, *single.model().checkpoint.tensors, seen);
  });
  EXPECT_GT(seen.decoder_value, kLargestHalf);
  EXPECT_GT(seen.denoiser_score, kLargestHalf);
  EXPECT_EQ(classify_shape(128, 128, expected).caption(), "a red circle on a white background");

  make_overflow(half);
  const double scaled = psnr(draw(half), expected);
  EXPECT_GE(scaled, 35);
  fmt::print("{}: {:.1f} dB; {:.1f} dB with activations of {:.0f} and scores of {:.0f}\n",
             half.model().host.device.description(), plain, scaled, seen.decoder_value, seen.denoiser_score);
}

}  // namespace
}  // namespace sfumato::test
