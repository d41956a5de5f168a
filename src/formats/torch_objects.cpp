#include "formats/torch_objects.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <map>
#include <utility>
#include <vector>

#include "formats/damage.h"
#include "formats/strided.h"

namespace sfumato::formats {
namespace {

using Kind = Pickle::Kind;
using Value = Pickle::Value;

constexpr size_t kMaxNesting = 32;
constexpr size_t kMaxVisits = 1'000'000;
constexpr size_t kMaxNameBytes = 1024;
constexpr std::string_view kRebuild = "torch._utils._rebuild_";

struct TypeName {
  std::string_view name;
  DType dtype;
};
/// The older types have a class of storage each. The newer ones are named beside an untyped storage.
constexpr std::array<TypeName, 13> kTypeNames{{{"torch.DoubleStorage", DType::F64},
                                               {"torch.FloatStorage", DType::F32},
                                               {"torch.HalfStorage", DType::F16},
                                               {"torch.BFloat16Storage", DType::BF16},
                                               {"torch.LongStorage", DType::I64},
                                               {"torch.IntStorage", DType::I32},
                                               {"torch.ShortStorage", DType::I16},
                                               {"torch.CharStorage", DType::I8},
                                               {"torch.ByteStorage", DType::U8},
                                               {"torch.BoolStorage", DType::Bool},
                                               {"torch.storage.UntypedStorage", DType::U8},
                                               {"torch.float8_e4m3fn", DType::F8E4M3},
                                               {"torch.float8_e5m2", DType::F8E5M2}}};

std::optional<DType> dtype_named(std::string_view name) {
  const auto known = std::ranges::find(kTypeNames, name, &TypeName::name);
  return known == kTypeNames.end() ? std::nullopt : std::optional(known->dtype);
}

/// Even a storage that is of no use has to be stepped over.
uint64_t element_bytes(std::string_view type) {
  if (const std::optional<DType> dtype = dtype_named(type)) return size_of(*dtype);
  if (type == "torch.ComplexDoubleStorage") return 16;
  if (type == "torch.ComplexFloatStorage") return 8;
  return type == "torch.QInt32Storage" ? 4 : 1;
}

bool is_count(const Value& value) {
  return value.kind == Kind::Integer && value.integer >= 0 && static_cast<uint64_t>(value.integer) <= kMaxElements;
}

/// A call of one of PyTorch's functions that put a tensor together, less the start of that name.
struct Rebuild {
  std::string_view function;
  const Value* arguments = nullptr;
};

/// Looks through the wrappers of parameters, of subclasses and of tensors that were on some other device.
std::optional<Rebuild> as_tensor(const Pickle& pickle, const Value& value) {
  constexpr int kMaxWrappers = 4;
  std::string_view function = pickle[value.callee].text;
  const Value* arguments = &pickle[value.arguments];
  for (int wrappers = 0; wrappers < kMaxWrappers; ++wrappers) {
    const Value& first = pickle.item(*arguments, 0);
    if (function.starts_with("torch._tensor._rebuild_from_type")) {
      function = first.text;
      arguments = &pickle.item(*arguments, 2);
      continue;
    }
    if (!function.starts_with(kRebuild)) break;
    function.remove_prefix(kRebuild.size());
    if (!function.starts_with("parameter") && function != "device_tensor_from_cpu_tensor")
      return {{function, arguments}};
    function = pickle[first.callee].text;
    arguments = &pickle[first.arguments];
  }
  return std::nullopt;
}

using Rebuilds = std::map<std::string, Rebuild, std::less<>>;

class TensorFinder {
 public:
  TensorFinder(const ByteSource& file, const Pickle& pickle) : file_(file), pickle_(pickle) {}

  Rebuilds find() && {
    visit(pickle_.root());
    return std::move(found_);
  }

 private:
  void visit(const Value& value) {
    if (const std::optional<Rebuild> tensor = as_tensor(pickle_, value)) return add(*tensor);
    if (value.kind != Kind::Dict && value.kind != Kind::Call) return;
    if (std::ranges::count(ancestors_, &value) > 0) return;
    if (ancestors_.size() == kMaxNesting) past_limit(file_, kMaxNesting, "levels of nesting");

    ancestors_.push_back(&value);
    for_each_member(value, [&](std::string_view key, const Value& member) {
      path_.push_back(key);
      visit(member);
      path_.pop_back();
    });
    // A module, such as an embedding's ParameterDict, gives the names that its state_dict would.
    for_each_member(pickle_[value.state], [&](std::string_view key, const Value& member) {
      if (key == "_parameters" || key == "_buffers" || key == "_modules") visit(member);
    });
    ancestors_.pop_back();
  }

  void for_each_member(const Value& holder, const auto& use) {
    if (holder.kind == Kind::Sequence) return;
    for (size_t at = 0; at < holder.items.size(); at += 2) {
      // Dicts that each hold the next twice over are few, but the paths through them are countless.
      if (++visits_ > kMaxVisits) past_limit(file_, kMaxVisits, "paths through its dicts");
      const Value& key = pickle_[holder.items[at]];
      if (key.kind == Kind::Text) use(key.text, pickle_[holder.items[at + 1]]);
    }
  }

  void add(const Rebuild& tensor) {
    std::string name = fmt::format("{}", fmt::join(path_, "."));
    if (name.size() > kMaxNameBytes) past_limit(file_, kMaxNameBytes, "bytes in a tensor's name");
    if (++tensors_ > kMaxArchiveEntries) past_limit(file_, kMaxArchiveEntries, "tensors");
    found_[std::move(name)] = tensor;
  }

  const ByteSource& file_;
  const Pickle& pickle_;
  Rebuilds found_;
  std::vector<const Value*> ancestors_;
  std::vector<std::string_view> path_;
  size_t visits_ = 0;
  size_t tensors_ = 0;
};

/// Removes those whose names start with `prefix`, and returns them without it.
Rebuilds take(Rebuilds& tensors, std::string_view prefix) {
  Rebuilds taken;
  for (auto at = tensors.lower_bound(prefix); at != tensors.end() && at->first.starts_with(prefix);) {
    taken[at->first.substr(prefix.size())] = at->second;
    at = tensors.erase(at);
  }
  return taken;
}

Rebuilds unwrap(Rebuilds tensors) {
  for (const std::string_view wrapper : {"state_dict.", "params_ema.", "params."}) {
    Rebuilds model = take(tensors, wrapper);
    if (model.empty()) continue;
    // Merging tools have wrapped a model twice, and have left a stale one inside another.
    Rebuilds inner = take(model, wrapper);
    return std::move(model.empty() ? inner : model);
  }
  return tensors;
}

class TensorReader {
 public:
  TensorReader(const std::shared_ptr<const ByteSource>& file, const Pickle& pickle, std::string_view name,
               const Rebuild& call)
      : file_(file), pickle_(pickle), name_(name), call_(call) {}

  StoredTensor read(const LocateStorage& locate) const {
    const bool names_type = call_.function == "tensor_v3";
    if (!names_type && call_.function != "tensor_v2" && call_.function != "tensor") {
      unsupported_type(*file_, name_, call_.function);
    }
    // Flags such as "neg" ask for other numbers than those stored.
    if (!argument(names_type ? 7 : 6).items.empty()) unsupported_type(*file_, name_, "lazy view");

    const std::optional<TorchStorage> storage = as_storage(pickle_, argument(0));
    require(storage.has_value(), "storage");
    const std::string_view type = names_type ? argument(6).text : storage->type;
    const std::optional<DType> dtype = dtype_named(type);
    if (!dtype) unsupported_type(*file_, name_, type);

    require(is_count(argument(1)), "offset");
    const uint64_t offset = argument(1).integer;
    TensorInfo info{*dtype, counts(argument(2), "shape")};
    const Dims strides = counts(argument(3), "stride");
    require(strides.size() == info.dims.size(), "stride");
    // A stride of zero repeats elements, so the storage alone does not bound the size.
    require(byte_count(info) <= std::max<uint64_t>(file_->size(), 1 << 20), "shape");
    if (byte_count(info) == 0) return {std::move(info), file_};

    const ByteRange range = locate(*storage);
    const uint64_t element = size_of(*dtype);
    if (!fits(info.dims, strides, offset, range.size / element)) {
      damaged(*file_, "tensor {} reaches past the {} bytes of its storage", json_string(name_), range.size);
    }
    return in_row_major_order({std::move(info), file_, range.offset + offset * element}, strides);
  }

 private:
  const Value& argument(size_t index) const { return pickle_.item(*call_.arguments, index); }

  Dims counts(const Value& tuple, std::string_view what) const {
    require(tuple.kind == Kind::Sequence && tuple.items.size() <= kMaxTensorRank, what);
    Dims result;
    for (const Pickle::Id item : tuple.items) {
      require(is_count(pickle_[item]), what);
      result.push_back(pickle_[item].integer);
    }
    return result;
  }

  static bool fits(const Dims& dims, const Dims& strides, uint64_t offset, uint64_t elements) {
    if (offset >= elements) return false;
    uint64_t room = elements - 1 - offset;
    for (size_t dim = 0; dim < dims.size(); ++dim) {
      const uint64_t steps = dims[dim] - 1;
      const uint64_t stride = strides[dim];
      if (stride > 0 && steps > room / stride) return false;
      room -= steps * stride;
    }
    return true;
  }

  void require(bool holds, std::string_view what) const {
    if (!holds) damaged(*file_, "tensor {} has an invalid {}", json_string(name_), what);
  }

  const std::shared_ptr<const ByteSource>& file_;
  const Pickle& pickle_;
  std::string_view name_;
  const Rebuild& call_;
};

Metadata read_metadata(const Pickle& pickle) {
  constexpr size_t kMaxKept = 1000;
  Metadata metadata;
  const std::vector<Pickle::Id>& pairs = pickle.root().items;
  for (size_t at = 0; at + 1 < pairs.size() && metadata.size() < kMaxKept; at += 2) {
    const Value& key = pickle[pairs[at]];
    const Value& value = pickle[pairs[at + 1]];
    if (key.kind != Kind::Text) continue;
    if (value.kind == Kind::Text) metadata[key.text] = value.text;
    if (value.kind == Kind::Integer) metadata[key.text] = std::to_string(value.integer);
  }
  return metadata;
}

}  // namespace

std::optional<TorchStorage> as_storage(const Pickle& pickle, const Value& value) {
  const auto field = [&](size_t index) -> const Value& { return pickle.item(pickle[value.arguments], index); };
  // The fourth is the device. A sixth that is not None makes it a view, which only the earliest versions wrote.
  if (value.kind != Kind::Persistent || field(0).text != "storage" || field(1).kind != Kind::Name ||
      field(2).kind != Kind::Text || !is_count(field(4)) || field(5).kind != Kind::Other) {
    return std::nullopt;
  }
  return TorchStorage{field(2).text, field(1).text, element_bytes(field(1).text),
                      static_cast<uint64_t>(field(4).integer)};
}

Archive read_torch_objects(const std::shared_ptr<const ByteSource>& file, const Pickle& pickle,
                           const LocateStorage& locate) {
  Archive archive{.name = file->name(), .format = "pytorch"};
  for (const auto& [name, call] : unwrap(TensorFinder(*file, pickle).find())) {
    archive.tensors[name] = TensorReader(file, pickle, name, call).read(locate);
  }
  if (archive.tensors.empty()) {
    fail(Fault::Input, "{} is a PyTorch file with no named tensors in it. Give one that holds a model's weights.",
         file->name());
  }
  archive.metadata = read_metadata(pickle);
  return archive;
}

}  // namespace sfumato::formats
