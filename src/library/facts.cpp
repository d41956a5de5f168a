// What needs no handle.
#include <vector>

#include "api/types.h"
#include "library/boundary.h"

using namespace sfumato;

namespace {

/// The names are string literals, so each has its zero byte and lasts for ever.
template <typename Choice>
const char* name_at(std::vector<Choice> (*every)(), size_t index) noexcept {
  const char* name = nullptr;
  library::guarded([&] {
    if (const std::vector<Choice> all = every(); index < all.size()) name = name_of(all[index]).data();
  });
  return name;
}

}  // namespace

const char* sfumato_version() { return api::version().data(); }

const char* sfumato_sampler_name(size_t index) { return name_at(pipeline::every_sampler, index); }

const char* sfumato_schedule_name(size_t index) { return name_at(pipeline::every_schedule, index); }

sfumato_status sfumato_random_seed(uint64_t* seed) {
  return library::guarded([&] { library::required(seed, "seed") = api::pick_seed(); });
}
