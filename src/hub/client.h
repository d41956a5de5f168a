#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "hub/http.h"
#include "hub/name.h"

namespace sfumato::hub {

struct RemoteFile {
  uint64_t size = 0;
  /// The contents' SHA-256 for a large file, and git's blob id for a small one. Empty if the hub withholds it.
  std::string hash;
};

/// A repository's main branch. Every name in it is safe to use in a path.
struct Listing {
  std::string commit;
  std::map<std::string, RemoteFile, std::less<>> files;
};

/// The hub's web interface, for one name.
class Client {
 public:
  /// All must outlive it.
  Client(const Name& name, const Settings& settings, const Listener& listener);

  /// Each request is tried again up to `retries` times.
  Listing list(int retries);

  /// One try at a file, from `offset` on.
  Reply get_file(const std::string& commit, const std::string& path, uint64_t offset, const Receiver& receive);

  /// After a failed request, which has been tried again `done` times, waits until it is time for the next try. Fails
  /// with the cause and the fix if that would be in vain, or if `done` has reached `allowed`.
  void wait_to_retry(const Reply& reply, int done, int allowed) const;

 private:
  struct Page {
    std::string text;
    /// The URL of the next one, if there is one.
    std::string next;
  };

  Page get_page(const std::string& url, int retries);
  [[noreturn]] void give_up(const Reply& reply) const;
  [[noreturn]] void fail_as_nonsense(std::string_view cause) const;

  const Name& name_;
  const Settings& settings_;
  const Listener& listener_;
  Http http_;
};

}  // namespace sfumato::hub
