#pragma once

#include <cstdarg>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

// A stand-in for Objective-C's runtime. Programs hold ids, which are never reused, so a stale one is always noticed.
namespace sfumato::test::mac {

class Instance;

/// Records a misuse, for which a real Mac would abort, leak or compute wrongly.
void fault(const std::string& what);
inline bool require(bool holds, const char* otherwise) {
  if (!holds) fault(otherwise);
  return holds;
}

/// Three NSUIntegers or NSIntegers, passed by value.
struct Triple {
  uint64_t x, y, z;
};

/// Arguments are taken in order, from where the platform's C convention puts them.
struct Message {
  template <typename T>
  T take() {
    return va_arg(arguments, T);
  }
  uint64_t number() { return take<uint64_t>(); }
  bool flag() { return (take<unsigned>() & 0xff) != 0; }
  template <typename Class>
  std::shared_ptr<Class> object() {
    auto found = std::dynamic_pointer_cast<Class>(any_object());
    if (!found) fault(std::string(selector) + " got an object of the wrong class, or none");
    return found;
  }
  std::shared_ptr<Instance> any_object();

  std::string_view selector;
  /// On the whole stand-in. A method that blocks lets go of it.
  std::unique_lock<std::mutex> lock;
  va_list arguments;
};

/// What a method leaves in the result register, or nothing if there is no such method.
using Reply = std::optional<uint64_t>;
constexpr uint64_t kNothing = 0;

/// It lives while the program has a reference to it, or another instance has.
class Instance : public std::enable_shared_from_this<Instance> {
 public:
  virtual ~Instance() = default;
  virtual Reply receive(Message& message) = 0;
  virtual bool responds_to(std::string_view /*selector*/) const { return false; }
};

struct String final : Instance {
  explicit String(std::string characters) : text(std::move(characters)) {}
  Reply receive(Message& message) override;

  const std::string text;
};

/// An id with one reference, which the program must release.
uint64_t owned(std::shared_ptr<Instance> instance);
/// An id that lasts until the thread's innermost pool is popped.
uint64_t autoreleased(std::shared_ptr<Instance> instance);
uint64_t autoreleased_string(std::string text);
uint64_t autoreleased_error(int64_t code, std::string description);

/// The class object, or null. Defined by the frameworks.
std::shared_ptr<Instance> make_class(std::string_view name);
std::unique_lock<std::mutex> lock_runtime();

}  // namespace sfumato::test::mac
