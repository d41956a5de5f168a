#include "devices/metal/objc.h"

#include <string_view>

#include "base/error.h"

namespace sfumato::devices::metal {

Frameworks::Frameworks(const os::Library& objc, const os::Library& metal) {
  const auto need = [](const os::Library& library, const char* symbol, auto& function) {
    if (!library.bind(symbol, function))
      fail(Fault::Environment, "{} has no {}. Update macOS.", library.name(), symbol);
  };
  need(objc, "objc_msgSend", objc_msgSend);
  need(objc, "objc_getClass", objc_getClass);
  need(objc, "sel_registerName", sel_registerName);
  need(objc, "objc_autoreleasePoolPush", objc_autoreleasePoolPush);
  need(objc, "objc_autoreleasePoolPop", objc_autoreleasePoolPop);
  need(metal, "MTLCopyAllDevices", MTLCopyAllDevices);
  need(metal, "MTLCreateSystemDefaultDevice", MTLCreateSystemDefaultDevice);
}

Object Frameworks::find_class(const char* name) const {
  Object found(*this, objc_getClass(name));  // A class ignores retains and releases.
  if (!found) fail(Fault::Environment, "this system has no class {}. Update macOS.", name);
  return found;
}

Object Frameworks::make_string(const std::string& text) const {
  Object made = find_class("NSString").send<Object>("stringWithUTF8String:", text.c_str());
  ensure(static_cast<bool>(made), "text for Metal is not UTF-8");
  return made;
}

Object& Object::operator=(Object other) noexcept {
  std::swap(frameworks_, other.frameworks_);
  std::swap(id_, other.id_);
  return *this;
}

Object::~Object() {
  if (id_ != nullptr) send("release");
}

Object Object::retained(void* id) const { return id ? Object(*frameworks_, call<void*>(id, "retain")) : Object(); }

// Cocoa's other owning names, alloc, copy and mutableCopy, are never sent.
Object Object::result_of(const char* selector, void* id) const {
  return std::string_view(selector).starts_with("new") ? Object(*frameworks_, id) : retained(id);
}

std::string Object::text(const char* selector) const {
  const Pool pool(*frameworks_);  // The characters may last no longer.
  const auto* characters = call<const char*>(call<void*>(id_, selector), "UTF8String");
  return characters ? characters : "";
}

bool Object::responds_to(const char* selector) const {
  return send<bool>("respondsToSelector:", frameworks_->sel_registerName(selector));
}

std::string Object::describe(const Object& error) {
  return error ? error.text("localizedDescription") : "Metal gave no reason";
}

}  // namespace sfumato::devices::metal
