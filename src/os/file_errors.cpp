#include "os/file_errors.h"

#include <cerrno>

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
    case EBUSY: return {Fault::Environment, "Close the program that has it open"};
#ifdef EDQUOT
    case EDQUOT:
#endif
    case ENOSPC: return {Fault::Environment, "Free some space, or choose another disk"};
    case EFBIG: return {Fault::Environment, "Raise the limit on file size, or choose another disk"};
    default: return {Fault::Environment, "Check the disk and try again"};
  }
}

}  // namespace

void fail_on_file(std::string_view verb, const std::filesystem::path& path, int error) {
  const Advice advice = advice_for(error);
  fail(advice.fault, "cannot {} {}: {}. {}.", verb, path.string(), std::generic_category().message(error), advice.fix);
}

}  // namespace sfumato::os
