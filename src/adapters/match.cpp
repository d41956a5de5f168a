#include "adapters/match.h"

#include <atomic>
#include <set>
#include <utility>

#include "adapters/family.h"
#include "base/error.h"
#include "formats/json.h"

namespace sfumato::adapters {
namespace {

using formats::json_string;

uint64_t next_serial() {
  static std::atomic<uint64_t> last = 0;
  return ++last;
}

bool magnitudes_fit(const Update& update, const Dims& dims) {
  const size_t axis = update.magnitudes_are_per_input ? 1 : 0;
  return update.magnitudes == nullptr ||
         (axis < dims.size() && element_count(update.magnitudes->second.info.dims) == dims[axis]);
}

bool change_fits(const Update& update, const Dims& dims) {
  return update.rows() == dims[0] && update.columns() == element_count(dims) / dims[0];
}

class Matcher {
 public:
  Matcher(Adapter adapter, const checkpoint::Checkpoint& model)
      : model_(model), match_{std::move(adapter), model.tensors, next_serial()} {}

  Match match() && {
    const ModuleIndex index(model_);
    for (const Adapter::Module& module : match_.adapter.modules) {
      const std::string* name = index.find(module.name);
      if (name == nullptr) continue;
      if (module.weight) place(*module.weight, *name + ".weight", module.weight_tensors);
      if (module.bias) place(*module.bias, *name + ".bias", module.bias_tensors);
    }
    for (const Tensor& tensor : match_.adapter.archive->tensors) {
      if (!used_.contains(&tensor) && !tensor.first.starts_with(kEmbeddingPrefix))
        match_.unmatched.push_back(tensor.first);
    }
    if (!match_.unmatched.empty()) check_suits();
    return std::move(match_);
  }

 private:
  void place(const Update& update, const std::string& target, const std::vector<const Tensor*>& tensors) {
    const TensorInfo* info = model_.tensors->find(target);
    if (info == nullptr) return;
    // An inpainting model takes more channels after the latent's, so it can use its parent's adapters.
    const bool is_for_parent = target == "unet.conv_in.weight" && update.rows() == info->dims[0] &&
                               update.columns() == model_.spec.unet.out_channels * info->dims[2] * info->dims[3];
    if ((change_fits(update, info->dims) && magnitudes_fit(update, info->dims)) ||
        (is_for_parent && update.magnitudes == nullptr)) {
      if (match_.updates.emplace(target, update).second) used_.insert(tensors.begin(), tensors.end());
    } else if (!is_for_parent && misfit_.empty()) {
      misfit_ = fmt::format("{} is for a weight of {} by {}{}, but this model's is {}", json_string(tensors[0]->first),
                            update.rows(), update.columns(),
                            change_fits(update, info->dims) ? ", with other magnitudes" : "", to_string(info->dims));
    }
  }

  void check_suits() const {
    const std::string& file = match_.adapter.archive->name;
    const std::string_view family = family_of(match_.adapter);
    const std::string& own = model_.spec.family;
    if (!family.empty() && family != own) {
      fail(Fault::Input, "{} is a LoRA for {} models, but this model is {}. Use a LoRA that was made for {}.", file,
           family, own, own);
    }
    if (!misfit_.empty()) {
      fail(Fault::Input, "{} is a LoRA for another architecture: {}. Use a LoRA that was made for this {} model.", file,
           misfit_, own);
    }
    if (match_.updates.empty()) {
      fail(Fault::Input,
           "{}: none of its {} tensors, such as {}, matches a layer of this model. Use a LoRA that was made for {}.",
           file, match_.unmatched.size(), json_string(match_.unmatched[0]), own);
    }
  }

  const checkpoint::Checkpoint& model_;
  Match match_;
  std::set<const Tensor*> used_;
  /// The first update whose module is there, but in another shape.
  std::string misfit_;
};

}  // namespace

Match match(Adapter adapter, const checkpoint::Checkpoint& model) { return Matcher(std::move(adapter), model).match(); }

}  // namespace sfumato::adapters
