#include "seeded_lora.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/error.h"
#include "seeded_architecture.h"

namespace sfumato::seeded {
namespace {

using fmt::format;

constexpr std::array<std::string_view, 9> kKinds{"kohya", "older",          "peft", "peft-dora", "delta",
                                                 "locon", "locon-original", "loha", "lokr"};

float inverse_root(int64_t count) { return 1 / std::sqrt(static_cast<float>(count)); }

void replace(std::string& text, std::string_view from, std::string_view to) {
  if (const size_t at = text.find(from); at != std::string::npos) text.replace(at, from.size(), to);
}

/// Adds one layer's tensors to a file.
class Layer {
 public:
  Layer(const Weight& weight, std::string prefix, int64_t rank, const Options& options, TensorFile& file)
      : weight_(weight), prefix_(std::move(prefix)), rank_(rank), options_(options), file_(file) {}

  void low_rank(std::string_view down, std::string_view up, bool has_core = false) {
    add(down, has_core ? like_weight(rank_, in(), 1) : like_weight(rank_, in()), inverse_root(columns()));
    add(up, like_weight(out(), rank_, 1), 0.5F * inverse_root(rank_));
    if (has_core) add(".lora_mid.weight", like_weight(rank_, rank_), inverse_root(rank_));
  }

  void hadamard(bool has_core) {
    factors(".hada_w1", has_core ? ".hada_t1" : "", out(), in(), 0.5F * inverse_root(columns()));
    factors(".hada_w2", has_core ? ".hada_t2" : "", out(), in(), 1);
  }

  /// As LyCORIS divides a layer by a factor of 8. `form` counts what is factored: the block, its taps, the grid.
  void kronecker(int form) {
    const int64_t rows = std::min<int64_t>(8, out() / 8);
    const int64_t columns = std::min<int64_t>(8, in() / 8);
    if (form == 3 && std::max(rows, columns) > 2 * rank_) {
      add(".lokr_w1_a", {rows, rank_}, inverse_root(rank_));
      add(".lokr_w1_b", {rank_, columns}, 0.5F);
    } else {
      add(".lokr_w1", {rows, columns}, 0.5F);
    }
    if (form == 0) return add(".lokr_w2", like_weight(out() / rows, in() / columns), weight_.deviation / 2);
    factors(".lokr_w2", form >= 2 && taps() > 1 ? ".lokr_t2" : "", out() / rows, in() / columns, weight_.deviation);
  }

  void magnitudes(std::string_view leaf, Dims dims, bool per_input = false) {
    const float length = per_input ? inverse_root(in()) / inverse_root(out()) : 1;
    add(leaf, std::move(dims), length / 10, length);
  }

  void alpha() {
    file_.tensors.push_back({prefix_ + ".alpha", {DType::F32, {}}, [value = rank_ / 2.0F](const formats::Sink& sink) {
                               sink(std::as_bytes(std::span(&value, 1)));
                             }});
  }

  void add(std::string_view leaf, Dims dims, float deviation, float mean = 0) {
    // Its values follow from the layer, and not from how the file spells that.
    const Weight values{weight_.part, weight_.name + std::string(leaf), "", std::move(dims), mean, deviation};
    file_.tensors.push_back(folder_tensor(values, options_));
    file_.tensors.back().name = prefix_ + std::string(leaf);
  }

  Dims like_weight(int64_t rows, int64_t inputs, int64_t side = 0) const {
    if (weight_.dims.size() == 2) return {rows, inputs};
    return side == 0 ? Dims{rows, inputs, weight_.dims[2], weight_.dims[3]} : Dims{rows, inputs, side, side};
  }
  int64_t out() const { return weight_.dims[0]; }
  int64_t in() const { return weight_.dims[1]; }
  int64_t columns() const { return element_count(weight_.dims) / out(); }
  int64_t taps() const { return columns() / in(); }

 private:
  void factors(const std::string& stem, std::string_view core, int64_t rows, int64_t inputs, float deviation) {
    add(stem + "_a", core.empty() ? Dims{rows, rank_} : Dims{rank_, rows}, inverse_root(rank_));
    add(stem + "_b", {rank_, core.empty() ? inputs * taps() : inputs}, deviation);
    if (!core.empty()) add(core, like_weight(rank_, rank_), inverse_root(rank_));
  }

  const Weight& weight_;
  std::string prefix_;
  int64_t rank_;
  const Options& options_;
  TensorFile& file_;
};

class LoraWriter {
 public:
  LoraWriter(const Architecture& model, std::string_view kind, const Options& options)
      : model_(model), kind_(kind), options_(options), rank_(model.name.starts_with("small") ? 4 : 32) {}

  TensorFile write() && {
    for (const Weight& weight : weights_of(model_)) {
      const bool is_text_layer = weight.part.starts_with("text") && weight.name.find(".layers.") != std::string::npos;
      if (!weight.in_folder || (weight.part != "unet" && !is_text_layer)) continue;
      if (kind_ == "delta") {
        add_delta(weight);
      } else if (weight.dims.size() < 2) {
        continue;
      } else if (kind_ == "kohya" || kind_ == "older") {
        if (is_text_layer || weight.name.find(".attentions.") != std::string::npos) add_plain(weight);
      } else if (kind_.starts_with("peft")) {
        add_peft(weight);
      } else {
        add_lycoris(weight);
      }
    }
    if (kind_ == "peft") {
      file_.metadata["lora_adapter_metadata"] = format(
          R"json({{"unet.r": {0}, "unet.lora_alpha": 1, "unet.use_rslora": true, "unet.rank_pattern": {{"to_v": {1}}},
          "unet.alpha_pattern": {{"attn[12]\\.to_(q|k)": 2, "^up_blocks.*conv\\d": 0.5, "to_k": 9, "to_v": 1.5}},
          "unet.target_modules": "{2}", "text_encoder.r": {0}, "text_encoder.lora_alpha": 3,
          "text_encoder.alpha_pattern": {{"mlp.fc1": 1}}, "text_encoder.target_modules": "{2}"}})json",
          rank_, rank_ + 2,
          R"(.*(conv\\d?|conv_(in|out|shortcut)|proj(_in|_out)?|to_[qkv]|to_out.0|net.2|linear_\\d|fc\\d))");
    }
    return std::move(file_);
  }

 private:
  static std::string module_of(const std::string& tensor) { return tensor.substr(0, tensor.rfind('.')); }

  Layer kohya_layer(const Weight& weight, int64_t rank) {
    const bool is_original =
        weight.part == "unet" && (kind_ == "locon-original" || (kind_ == "kohya" && model_.is_xl()));
    std::string name = module_of(is_original ? weight.original_name : weight.name);
    replace(name, "model.diffusion_model.", "");
    std::ranges::replace(name, '.', '_');
    const char* text = weight.part == "text_encoder_2" ? "te2" : model_.is_xl() ? "te1" : "te";
    return {weight, format("lora_{}_{}", weight.part == "unet" ? "unet" : text, name), rank, options_, file_};
  }

  void add_plain(const Weight& weight) {
    if (kind_ == "kohya") {
      Layer layer = kohya_layer(weight, rank_);
      layer.low_rank(".lora_down.weight", ".lora_up.weight");
      return layer.alpha();
    }
    std::string name = format("{}.{}", weight.part, module_of(weight.name));
    std::string marker = weight.part == "unet" ? ".lora" : ".lora_linear_layer";
    if (name.find(".to_") != std::string::npos) {
      replace(name, ".to_", ".processor.to_");
      replace(name, "to_out.0", "to_out");
      marker = "_lora";
    }
    Layer(weight, name, rank_, options_, file_).low_rank(marker + ".down.weight", marker + ".up.weight");
  }

  void add_peft(const Weight& weight) {
    const int64_t rank = kind_ == "peft" && weight.name.ends_with("to_v.weight") ? rank_ + 2 : rank_;
    Layer layer(weight, format("{}.{}", weight.part, module_of(weight.name)), rank, options_, file_);
    layer.low_rank(".lora_A.weight", ".lora_B.weight");
    // diffusers, the oracle, loses a text encoder's magnitudes.
    if (kind_ == "peft" || weight.part != "unet") return;
    layer.magnitudes(".lora_magnitude_vector",
                     weight.dims.size() == 4 ? Dims{1, layer.out(), 1, 1} : Dims{layer.out()});
  }

  void add_lycoris(const Weight& weight) {
    constexpr int64_t kKroneckerRank = 2;
    Layer layer = kohya_layer(weight, kind_ == "lokr" ? kKroneckerRank : rank_);
    if (kind_ == "lokr" && (layer.in() % 8 != 0 || layer.out() % 8 != 0)) return;
    const int turn = turns_[layer.taps() > 1]++;
    const bool has_core = layer.taps() > 1 && turn % 2 == 1;
    if (kind_ == "lokr") {
      layer.kronecker(turn % 4);
    } else if (kind_ == "loha") {
      layer.hadamard(has_core);
    } else {
      layer.low_rank(".lora_down.weight", ".lora_up.weight", has_core);
    }
    layer.alpha();
    if (turn % 3 == 1) layer.magnitudes(".dora_scale", layer.like_weight(layer.out(), 1, 1));
    if (turn % 3 == 2) layer.magnitudes(".dora_scale", layer.like_weight(1, layer.in(), 1), true);
  }

  void add_delta(const Weight& weight) {
    const bool is_norm = module_of(weight.name).find("norm") != std::string::npos;
    const bool is_bias = weight.name.ends_with(".bias");
    const char* leaf = is_norm ? (is_bias ? ".b_norm" : ".w_norm") : (is_bias ? ".diff_b" : ".diff");
    kohya_layer(weight, 0).add(leaf, weight.dims, weight.deviation / 4);
  }

  const Architecture& model_;
  std::string_view kind_;
  const Options& options_;
  int64_t rank_;
  /// For matrices, and for filters.
  std::array<int, 2> turns_{};
  TensorFile file_;
};

}  // namespace

TensorFile lora(std::string_view model, std::string_view kind, const Options& options) {
  if (std::ranges::count(kKinds, kind) == 0) {
    fail(Fault::Input, "There is no seeded LoRA '{}'. Choose one of: {}.", kind, fmt::join(kKinds, ", "));
  }
  return LoraWriter(architecture_named(model), kind, options).write();
}

}  // namespace sfumato::seeded
