#include "adapters/adapter.h"

#include <algorithm>
#include <array>

#include "adapters/arithmetic.h"
#include "adapters/folder.h"
#include "adapters/peft_settings.h"
#include "base/error.h"
#include "checkpoint/recognition.h"
#include "formats/tensor_file.h"

namespace sfumato::adapters {
namespace {

using checkpoint::Files;
using Roles = std::map<Role, const Tensor*>;

/// Makes a module's updates of its tensors.
class ModuleReader {
 public:
  ModuleReader(const ModuleName& name, const Roles& roles, const PeftSettings& settings)
      : roles_(roles), settings_(settings), module_{name} {}

  Adapter::Module read() && {
    Update weight = read_factors();
    read_magnitudes(weight);
    if (weight.is_complete()) {
      if (weight.form != Update::Form::Plain || weight.first.whole == nullptr) weight.scale = read_scale(weight.rank());
      module_.weight = weight;
      module_.weight_tensors = taken_;
    }

    taken_.clear();
    const bool is_own = has(Role::BiasDifference) || !module_.weight;
    const Update bias{.first = {.whole = take(is_own ? Role::BiasDifference : Role::UpBias)},
                      .scale = is_own ? 1 : weight.scale};
    if (bias.is_complete()) {
      module_.bias = bias;
      module_.bias_tensors = taken_;
    }
    return std::move(module_);
  }

 private:
  bool has(Role role) const { return roles_.contains(role); }

  const Tensor* take(Role role) { return has(role) ? taken_.emplace_back(roles_.at(role)) : nullptr; }

  /// LoHa and LoKr store `up` the other way round where there is a core.
  Matrix take_lycoris(Role up, Role core, Role down) {
    return {.up = take(up), .core = take(core), .down = take(down), .up_is_transposed = has(core)};
  }

  Update read_factors() {
    using enum Role;
    if (has(Up)) return {.first = {.up = take(Up), .core = take(Core), .down = take(Down)}};
    if (has(HadamardUp1)) {
      return {Update::Form::Hadamard, take_lycoris(HadamardUp1, HadamardCore1, HadamardDown1),
              take_lycoris(HadamardUp2, HadamardCore2, HadamardDown2)};
    }
    if (has(KroneckerWhole1) || has(KroneckerUp1)) {
      return {Update::Form::Kronecker,
              {.whole = take(KroneckerWhole1), .up = take(KroneckerUp1), .down = take(KroneckerDown1)},
              has(KroneckerWhole2) ? Matrix{take(KroneckerWhole2)}
                                   : take_lycoris(KroneckerUp2, KroneckerCore2, KroneckerDown2)};
    }
    return {.first = {.whole = take(Difference)}};
  }

  /// LyCORIS shapes them to broadcast against the weight.
  void read_magnitudes(Update& update) {
    update.magnitudes = take(has(Role::RowMagnitudes) ? Role::RowMagnitudes : Role::Magnitudes);
    if (update.magnitudes == nullptr || has(Role::RowMagnitudes)) return;
    const Dims& dims = update.magnitudes->second.info.dims;
    update.magnitudes_are_per_input = dims.size() > 1 && dims[0] == 1 && dims[1] > 1;
  }

  const Tensor* take_scalar(Role role) {
    if (!has(role)) return nullptr;
    const TensorInfo& info = roles_.at(role)->second.info;
    return formats::byte_count(info) == size_of(info.dtype) ? take(role) : nullptr;
  }

  static float value_of(const Tensor& scalar) {
    float value = 0;
    read_values(scalar, 0, std::span(&value, 1));
    return value;
  }

  double read_scale(int64_t rank) {
    const Tensor* alpha = take_scalar(Role::Alpha);
    if (const Tensor* scale = take_scalar(Role::Scale)) return value_of(*scale);
    if (alpha == nullptr) return settings_.scale_of(module_.name, rank).value_or(1);
    // To the trainers, zero means the rank. A LoKr of whole matrices has none, and its alpha may be infinite.
    const double value = rank > 0 ? value_of(*alpha) : 0;
    return value == 0 ? 1 : value / static_cast<double>(rank);
  }

  const Roles& roles_;
  const PeftSettings& settings_;
  Adapter::Module module_;
  std::vector<const Tensor*> taken_;
};

std::string weights_in(const Files& files, const std::string& path) {
  const Files::Kind kind = files.kind(path);
  if (kind == Files::Kind::Missing) fail(Fault::Input, "--lora: there is no file {}. Check the path.", path);
  if (kind == Files::Kind::File) return path;
  if (const std::optional<std::string> file = file_in(files, path)) return *file;
  fail(Fault::Input, "--lora: {} is a folder, but not one LoRA's. Name a file in it, or give it to --lora-dir.", path);
}

PeftSettings read_settings(const Files& files, const std::string& path, Adapter& adapter) {
  const formats::Metadata& metadata = adapter.archive->metadata;
  if (const auto found = metadata.find("lora_adapter_metadata"); found != metadata.end()) {
    return {found->second, fmt::format("{}: its {}", path, found->first)};
  }
  const std::string_view name = checkpoint::base_name(path);
  const std::string config = path.substr(0, path.size() - name.size()) + "adapter_config.json";
  if (!name.starts_with("adapter_model.") || files.kind(config) != Files::Kind::File) return {};
  const ByteSource& file = *(adapter.sources[config] = files.open(config));
  std::string json(std::min<uint64_t>(file.size(), PeftSettings::kMaxBytes + 1), '\0');
  file.read(0, std::as_writable_bytes(std::span(json)));
  return {json, config};
}

[[noreturn]] void refuse(const formats::Archive& archive) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 4> kOthers{
      {{".oft_", "an OFT"}, {".boft_", "an OFT"}, {".a1.weight", "a GLoRA"}, {".on_input", "an IA3"}}};
  for (const auto& [name, tensor] : archive.tensors) {
    for (const auto& [mark, title] : kOthers) {
      if (name.find(mark) == std::string::npos) continue;
      fail(Fault::Input, "{} is {} adapter, which is not supported. Use a LoRA, LoCon, LoHa, LoKr or DoRA.",
           archive.name, title);
    }
  }
  const checkpoint::Fragment& fragment = checkpoint::recognize(archive.tensors);
  if (fragment.kind == checkpoint::Kind::Lora) {
    fail(Fault::Input,
         "{} changes nothing: its tensors lack their partners, are not floats, or have a rank over {}. Download it "
         "again, or use another LoRA.",
         archive.name, kMaxRank);
  }
  fail(Fault::Input, "{} is {}, not a LoRA. Give --lora a LoRA{}.", archive.name, fragment.title,
       fragment.flag.empty() ? "" : fmt::format(", and this file to {}", fragment.flag));
}

}  // namespace

bool Adapter::is_current(const Files& files) const {
  return std::ranges::all_of(sources, [&](const auto& source) {
    return files.kind(source.first) == Files::Kind::File && is_same_file(*source.second, *files.open(source.first));
  });
}

Adapter open_adapter(const Files& files, const std::string& path) {
  const std::string file = weights_in(files, path);
  Adapter adapter{.path = path, .sources = {{file, files.open(file)}}};
  adapter.archive = std::make_shared<formats::Archive>(formats::read_tensor_file(adapter.sources[file]));

  std::map<std::string_view, Roles> modules;
  for (const Tensor& tensor : adapter.archive->tensors) {
    if (tensor.first.starts_with(kEmbeddingPrefix)) continue;
    const std::optional<TensorName> name = parse_tensor_name(tensor.first);
    if (!name) continue;
    modules[name->module].emplace(name->role, &tensor);
    if (!name->dialect.empty()) adapter.dialects.insert(name->dialect);
  }
  if (modules.size() > kMaxModules) {
    fail(Fault::Input, "{} changes {} modules, over the limit of {}. Use another LoRA.", file, modules.size(),
         kMaxModules);
  }

  const PeftSettings settings = read_settings(files, file, adapter);
  for (const auto& [name, roles] : modules) {
    Adapter::Module module = ModuleReader(parse_module_name(name), roles, settings).read();
    if (module.weight || module.bias) adapter.modules.push_back(std::move(module));
  }
  // A Control-LoRA has a LoRA's tensors, but for a network of its own.
  if (adapter.modules.empty() || checkpoint::recognize(adapter.archive->tensors).kind == checkpoint::Kind::ControlNet) {
    refuse(*adapter.archive);
  }
  return adapter;
}

}  // namespace sfumato::adapters
