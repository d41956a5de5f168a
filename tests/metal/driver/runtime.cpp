#include "metal/driver/runtime.h"

#include <cstdio>
#include <set>
#include <unordered_map>
#include <utility>
#include <vector>

#include "metal/driver/mac.h"

namespace sfumato::test::mac {
namespace {

struct Reference {
  std::shared_ptr<Instance> instance;
  /// A class is not counted.
  std::optional<int> count;
};

std::mutex runtime_mutex;
std::unordered_map<uint64_t, Reference> references;
std::unordered_map<std::string, uint64_t> classes;
std::set<std::string, std::less<>> selectors;
uint64_t last_id = 0;
thread_local std::vector<std::vector<uint64_t>> pools;

std::mutex faults_mutex;
std::vector<std::string> faults;

uint64_t enrol(Reference reference) {
  last_id += 16;
  references.emplace(last_id, std::move(reference));
  return last_id;
}

void release(uint64_t id) {
  const auto found = references.find(id);
  if (!require(found != references.end(), "an object was released too often")) return;
  if (found->second.count && --*found->second.count == 0) references.erase(found);
}

struct NSError final : Instance {
  NSError(int64_t number, std::string text) : code(number), description(std::move(text)) {}
  Reply receive(Message& message) override {
    if (message.selector == "code") return code;
    if (message.selector == "localizedDescription") return autoreleased_string(description);
    return {};
  }

  const int64_t code;
  const std::string description;
};

Reply deliver(uint64_t id, Message& message) {
  const auto found = references.find(id);
  if (found == references.end()) {
    fault(std::string(message.selector) + " was sent to " + (id == 0 ? "nil" : "a freed object"));
    return kNothing;
  }
  const std::shared_ptr<Instance> instance = found->second.instance;
  if (message.selector == "retain") {
    if (found->second.count) ++*found->second.count;
    return id;
  }
  if (message.selector == "release") {
    release(id);
    return kNothing;
  }
  if (message.selector == "respondsToSelector:") return instance->responds_to(*message.take<const std::string*>());
  return instance->receive(message);
}

}  // namespace

void fault(const std::string& what) {
  const std::scoped_lock lock(faults_mutex);
  std::fprintf(stderr, "Metal was misused: %s\n", what.c_str());
  faults.push_back(what);
}

std::vector<std::string> take_faults() {
  const std::scoped_lock lock(faults_mutex);
  return std::exchange(faults, {});
}

std::unique_lock<std::mutex> lock_runtime() { return std::unique_lock(runtime_mutex); }

int64_t live_objects() {
  const auto lock = lock_runtime();
  return std::ssize(references) - std::ssize(classes);
}

std::shared_ptr<Instance> Message::any_object() {
  const auto found = references.find(number());
  return found == references.end() ? nullptr : found->second.instance;
}

Reply String::receive(Message& message) {
  if (message.selector != "UTF8String") return {};
  // Foundation may convert into a buffer that only the pool keeps.
  const auto copy = std::make_shared<String>(text);
  autoreleased(copy);
  return reinterpret_cast<uint64_t>(copy->text.c_str());
}

uint64_t owned(std::shared_ptr<Instance> instance) { return enrol({std::move(instance), 1}); }

uint64_t autoreleased(std::shared_ptr<Instance> instance) {
  const uint64_t id = owned(std::move(instance));
  if (require(!pools.empty(), "an object was autoreleased with no pool in place")) pools.back().push_back(id);
  return id;
}

uint64_t autoreleased_string(std::string text) { return autoreleased(std::make_shared<String>(std::move(text))); }

uint64_t autoreleased_error(int64_t code, std::string description) {
  return autoreleased(std::make_shared<NSError>(code, std::move(description)));
}

extern "C" {

// Callers cast it to each method's type. Outside Apple's own arm64, integers, pointers and structures reach a variadic
// function just as they reach any other.
uint64_t objc_msgSend(uint64_t id, const std::string* selector, ...) {
  Message message{.selector = *selector, .lock = lock_runtime()};
  va_start(message.arguments, selector);
  const Reply reply = deliver(id, message);
  va_end(message.arguments);
  if (!reply) fault("unrecognised selector " + *selector);
  return reply.value_or(kNothing);
}

uint64_t objc_getClass(const char* name) {
  const auto lock = lock_runtime();
  if (!classes.contains(name)) {
    std::shared_ptr<Instance> made = make_class(name);
    if (!made) return 0;
    classes[name] = enrol({std::move(made), std::nullopt});
  }
  return classes[name];
}

const std::string* sel_registerName(const char* name) {
  const auto lock = lock_runtime();
  return &*selectors.emplace(name).first;
}

uint64_t objc_autoreleasePoolPush() {
  pools.emplace_back();
  return pools.size();
}

void objc_autoreleasePoolPop(uint64_t pool) {
  if (!require(pool != 0 && pool == pools.size(), "a pool was popped out of turn, or by another thread")) return;
  const auto lock = lock_runtime();
  for (const uint64_t id : pools.back()) release(id);
  pools.pop_back();
}

}  // extern "C"

}  // namespace sfumato::test::mac
