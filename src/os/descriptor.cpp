#include "os/descriptor.h"

#include <unistd.h>

#include <cerrno>
#include <random>
#include <system_error>

#include "base/error.h"

namespace sfumato::os {
namespace {

struct Advice {
  Fault fault;
  std::string_view fix;
};

Advice advice_for(int error) {
  switch (error) {
    case ENOENT:
    case ENOTDIR:
    case ELOOP: return {Fault::Input, "Check the path, and that its folder exists"};
    case EISDIR: return {Fault::Input, "Name a file, not a folder"};
    case ENAMETOOLONG:
    case EILSEQ:
    case EINVAL: return {Fault::Input, "Choose a shorter or plainer name"};
    case EACCES:
    case EPERM:
    case EROFS: return {Fault::Input, "Change its permissions, or choose another place"};
    case ENOSPC:
    case EDQUOT: return {Fault::Environment, "Free some space, or choose another disk"};
    case EFBIG: return {Fault::Environment, "Raise the limit on file size, or choose another disk"};
    default: return {Fault::Environment, "Check the disk and try again"};
  }
}

}  // namespace

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

std::filesystem::path temporary_name_beside(const std::filesystem::path& path) {
  std::random_device random;
  return path.parent_path() / fmt::format(".sfumato-{:08x}{:08x}.part", random(), random());
}

void fail_on_file(std::string_view verb, const std::filesystem::path& path, int error) {
  const Advice advice = advice_for(error);
  fail(advice.fault, "cannot {} {}: {}. {}.", verb, path.string(), std::generic_category().message(error), advice.fix);
}

}  // namespace sfumato::os
