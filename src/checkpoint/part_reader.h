#pragma once

#include <cstdint>
#include <initializer_list>
#include <set>
#include <string>
#include <string_view>

#include "checkpoint/sources.h"
#include "checkpoint/tensor_views.h"
#include "checkpoint/verdict.h"

namespace sfumato::checkpoint {

/// Looks at one part's tensors by their canonical names, and takes those that the architecture needs: each is checked
/// and, if right, added to the views.
class PartReader {
 public:
  /// An extent that should equal a width, or `multiple` times it.
  struct Witness {
    std::string tensor;
    size_t axis = 0;
    int64_t multiple = 1;
  };

  PartReader(std::string name, const Part& part, TensorViews& views, Verdict& verdict)
      : name_(std::move(name)), archive_(*part.archive), naming_(*part.naming), views_(views), verdict_(verdict) {}

  const std::string& name() const { return name_; }
  bool has(std::string_view module) const;
  /// One more than the last `i` for which there is a module `list.i<suffix>`, so that a gap is noticed later.
  int64_t count(std::string_view list, std::string_view suffix = "") const;
  /// What most of them say, so that a tensor of the wrong shape is blamed and not its neighbours. Zero if none is
  /// there.
  int64_t width(std::initializer_list<Witness> witnesses) const;

  void take(const std::string& tensor, const Dims& dims);
  void take_matrix(const std::string& module, int64_t in, int64_t out) { take(module + ".weight", {out, in}); }
  void take_linear(const std::string& module, int64_t in, int64_t out);
  void take_conv(const std::string& module, int64_t in, int64_t out);
  void take_norm(const std::string& module, int64_t width);
  /// A tensor that nothing took means a block that would be left out of the picture. An empty `module` is the part.
  void refuse_leftovers(std::string_view module);

 private:
  const formats::StoredTensor* find(const Alias& alias) const;

  std::string name_;
  const formats::Archive& archive_;
  const Naming& naming_;
  TensorViews& views_;
  Verdict& verdict_;
  std::set<std::string, std::less<>> taken_;
};

}  // namespace sfumato::checkpoint
