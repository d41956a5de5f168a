#pragma once

#include <cstdint>
#include <string>
#include <type_traits>
#include <utility>

#include "os/library.h"

namespace sfumato::devices::metal {

using NSInteger = int64_t;
using NSUInteger = uint64_t;

class Object;

/// The plain functions of Objective-C's runtime and of Metal. All else is reached by messages. It must outlive every
/// Object.
struct Frameworks {
  /// Fails if a symbol is missing.
  Frameworks(const os::Library& objc, const os::Library& metal);

  Object find_class(const char* name) const;
  Object make_string(const std::string& text) const;

  /// It has no type of its own: each call casts it to that of the method.
  void (*objc_msgSend)();
  void* (*objc_getClass)(const char* name);
  void* (*sel_registerName)(const char* name);
  void* (*objc_autoreleasePoolPush)();
  void (*objc_autoreleasePoolPop)(void* pool);
  void* (*MTLCopyAllDevices)();
  void* (*MTLCreateSystemDefaultDevice)();
};

/// A counted reference to an Objective-C object, or nil.
///
/// Callers never retain, release or make pools. Each message is sent in an autorelease pool of its own, and an object
/// that it returns is retained first, unless the selector's name says that it is already ours.
class Object {
 public:
  Object() = default;
  /// Takes over a reference that the caller owns.
  Object(const Frameworks& frameworks, void* owned) : frameworks_(&frameworks), id_(owned) {}
  Object(const Object& other) : Object(other.retained(other.id_)) {}
  Object(Object&& other) noexcept : frameworks_(other.frameworks_), id_(std::exchange(other.id_, nullptr)) {}
  Object& operator=(Object other) noexcept;
  ~Object();

  explicit operator bool() const { return id_ != nullptr; }
  const Frameworks& frameworks() const { return *frameworks_; }

  /// `Result` and `Arguments` must be exactly the method's types, with bool for BOOL.
  template <typename Result = void, typename... Arguments>
  Result send(const char* selector, const Arguments&... arguments) const {
    const Pool pool(*frameworks_);
    if constexpr (std::is_same_v<Result, Object>) {
      return result_of(selector, call<void*>(id_, selector, plain(arguments)...));
    } else {
      return call<Result>(id_, selector, plain(arguments)...);
    }
  }

  /// For a method whose last parameter receives an NSError. If the result is nil, `problem` says why.
  template <typename... Arguments>
  Object attempt(const char* selector, std::string& problem, const Arguments&... arguments) const {
    const Pool pool(*frameworks_);
    void* error = nullptr;
    Object result = result_of(selector, call<void*>(id_, selector, plain(arguments)..., &error));
    if (!result) problem = describe(retained(error));
    return result;
  }

  /// A property that is an NSString.
  std::string text(const char* selector) const;
  bool responds_to(const char* selector) const;
  /// Of an NSError, which may be nil.
  static std::string describe(const Object& error);

 private:
  class Pool {
   public:
    explicit Pool(const Frameworks& frameworks)
        : pop_(frameworks.objc_autoreleasePoolPop), token_(frameworks.objc_autoreleasePoolPush()) {}
    Pool(const Pool&) = delete;
    Pool& operator=(const Pool&) = delete;
    ~Pool() { pop_(token_); }

   private:
    void (*pop_)(void*);
    void* token_;
  };

  static void* plain(const Object& object) { return object.id_; }
  template <typename Value>
  static Value plain(const Value& value) {
    static_assert(std::is_same_v<Value, bool> || sizeof(Value) >= 8, "Metal's methods take NSUInteger, never int");
    return value;
  }

  // The runtime jumps straight to the method, so its own type is beside the point.
  template <typename Result, typename... Arguments>
  [[clang::no_sanitize("function")]] Result call(void* receiver, const char* selector, Arguments... arguments) const {
    static_assert(std::is_void_v<Result> || std::is_integral_v<Result> || std::is_pointer_v<Result>,
                  "on x86-64, other results need other forms of objc_msgSend");
    const auto method = reinterpret_cast<Result (*)(void*, void*, Arguments...)>(frameworks_->objc_msgSend);
    return method(receiver, frameworks_->sel_registerName(selector), arguments...);
  }

  Object retained(void* id) const;
  Object result_of(const char* selector, void* id) const;

  const Frameworks* frameworks_ = nullptr;
  void* id_ = nullptr;
};

}  // namespace sfumato::devices::metal
