#include "server/transport.h"

#include <microhttpd.h>

#include <charconv>
#include <memory>
#include <thread>
#include <tuple>
#include <utility>

#include "base/ascii.h"

namespace sfumato::server {
namespace {

using Clock = std::chrono::steady_clock;

/// A client that sends or takes nothing for so long is dropped. Waiting for an answer does not count.
constexpr unsigned kIdleSeconds = 60;
/// For headers, and as a buffer for the body.
constexpr size_t kConnectionBytes = size_t{128} << 10;
constexpr size_t kMostFormParts = 256;
/// Most clients read nothing until they have sent it all, so an unwanted body is let in for a while.
constexpr std::chrono::seconds kPatience{5};

Texts values_of(MHD_Connection* connection, MHD_ValueKind kind) {
  const auto add = [](void* texts, MHD_ValueKind of, const char* name, const char* value) {
    static_cast<Texts*>(texts)->emplace(of == MHD_HEADER_KIND ? ascii_lower(name) : name,
                                        value != nullptr ? value : "");
    return MHD_YES;
  };
  Texts texts;
  MHD_get_connection_values(connection, kind, add, &texts);
  return texts;
}

MHD_Result add_to_form(void* form, MHD_ValueKind /*kind*/, const char* name, const char* /*file_name*/,
                       const char* /*media_type*/, const char* /*encoding*/, const char* data, uint64_t offset,
                       size_t size) {
  auto& parts = *static_cast<std::vector<FormPart>*>(form);
  if (name == nullptr) return MHD_NO;
  // A part that starts at the end of the parser's buffer comes first with no contents.
  const bool goes_on = !parts.empty() && parts.back().name == name && parts.back().contents.size() == offset;
  if (!goes_on) parts.push_back({name});
  if (size > 0) parts.back().contents.append(data, size);
  return parts.size() <= kMostFormParts ? MHD_YES : MHD_NO;
}

std::optional<std::vector<FormPart>> parse_form(MHD_Connection* connection, std::string_view body) {
  constexpr size_t kBufferBytes = size_t{64} << 10;
  std::vector<FormPart> parts;
  MHD_PostProcessor* parser = MHD_create_post_processor(connection, kBufferBytes, add_to_form, &parts);
  if (parser == nullptr) return std::nullopt;
  const bool is_read = MHD_post_process(parser, body.data(), body.size()) == MHD_YES;
  const bool is_whole = MHD_destroy_post_processor(parser) == MHD_YES;
  return is_read && is_whole ? std::optional(std::move(parts)) : std::nullopt;
}

MHD_Result send(MHD_Connection* connection, Answer answer) {
  auto body = std::make_unique<std::string>(std::move(answer.body));
  const std::unique_ptr<MHD_Response, decltype(&MHD_destroy_response)> response(
      MHD_create_response_from_buffer_with_free_callback_cls(
          body->size(), body->data(), [](void* sent) { delete static_cast<std::string*>(sent); }, body.get()),
      MHD_destroy_response);
  if (!response) return MHD_NO;
  std::ignore = body.release();
  for (const auto& [name, value] : answer.headers) MHD_add_response_header(response.get(), name.c_str(), value.c_str());
  return MHD_queue_response(connection, static_cast<unsigned>(answer.status), response.get());
}

}  // namespace

/// One call, from its headers to the last byte of its answer.
class Transport::Exchange {
 public:
  /// The library calls this for the headers, for each piece of the body, and once more at the end.
  static MHD_Result advance(void* transport, MHD_Connection* connection, const char* path, const char* method,
                            const char* /*version*/, const char* piece, size_t* piece_bytes, void** state) try {
    auto* exchange = static_cast<Exchange*>(*state);
    if (exchange == nullptr) {
      *state = exchange = new Exchange(*static_cast<Transport*>(transport), connection, method, path);
      return exchange->screen();
    }
    return *piece_bytes > 0 ? exchange->receive({piece, std::exchange(*piece_bytes, 0)}) : exchange->answer();
  } catch (...) {
    // Nothing may be thrown through C. This closes the connection.
    return MHD_NO;
  }

  static void end(void* /*transport*/, MHD_Connection* /*connection*/, void** state, MHD_RequestTerminationCode how) {
    const std::unique_ptr<Exchange> exchange(static_cast<Exchange*>(std::exchange(*state, nullptr)));
    if (!exchange) return;
    if (exchange->is_owed_answer_) --exchange->transport_.answers_owed_;
    if (exchange->is_turned_away_ && how == MHD_REQUEST_TERMINATED_COMPLETED_OK) {
      os::discard_input(exchange->call_.connection, kPatience);
    }
  }

 private:
  Exchange(Transport& transport, MHD_Connection* connection, const char* method, const char* path)
      : transport_(transport),
        connection_(connection),
        call_{.method = method,
              .path = path,
              .query = values_of(connection, MHD_GET_ARGUMENT_KIND),
              .headers = values_of(connection, MHD_HEADER_KIND),
              .connection = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd} {
    const std::string length = call_.header("content-length");
    std::from_chars(length.data(), length.data() + length.size(), call_.body_bytes);
  }

  MHD_Result screen() {
    std::optional<Answer> refusal = transport_.responder_.screen(call_);
    call_.body_bytes = 0;
    is_turned_away_ = refusal.has_value();
    return refusal ? send(connection_, *std::move(refusal)) : MHD_YES;
  }

  /// Only a body in chunks can turn out too long here, and the library can send nothing until it has ended.
  MHD_Result receive(std::string_view piece) {
    call_.body_bytes += piece.size();
    if (call_.body_bytes <= transport_.most_body_bytes_) {
      call_.body += piece;
      return MHD_YES;
    }
    std::string().swap(call_.body);
    if (!overflowed_) overflowed_ = Clock::now();
    return Clock::now() - *overflowed_ < kPatience ? MHD_YES : MHD_NO;
  }

  MHD_Result answer() {
    if (!std::exchange(is_owed_answer_, true)) ++transport_.answers_owed_;
    if (ascii_lower(call_.header("content-type")).starts_with("multipart/form-data")) {
      call_.form = parse_form(connection_, call_.body);
      if (call_.form) std::string().swap(call_.body);
    }
    return send(connection_, transport_.responder_.answer(call_));
  }

  Transport& transport_;
  MHD_Connection* connection_;
  Call call_;
  std::optional<Clock::time_point> overflowed_;
  bool is_turned_away_ = false;
  bool is_owed_answer_ = false;
};

Transport::Transport(os::ListeningSocket& socket, uint64_t most_body_bytes, Responder& responder)
    : most_body_bytes_(most_body_bytes), responder_(responder) {
  constexpr unsigned kMode = MHD_USE_THREAD_PER_CONNECTION | MHD_USE_AUTO_INTERNAL_THREAD | MHD_USE_ITC;
  daemon_ = MHD_start_daemon(kMode, 0, nullptr, nullptr, &Exchange::advance, this,  //
                             MHD_OPTION_LISTEN_SOCKET, socket.release(),            //
                             MHD_OPTION_NOTIFY_COMPLETED, &Exchange::end, this,     //
                             MHD_OPTION_CONNECTION_LIMIT, kMostConnections,         //
                             MHD_OPTION_CONNECTION_TIMEOUT, kIdleSeconds,           //
                             MHD_OPTION_CONNECTION_MEMORY_LIMIT, kConnectionBytes,  //
                             MHD_OPTION_END);
  if (daemon_ == nullptr) fail(Fault::Environment, "cannot start the server. Check the limits on threads and files.");
}

Transport::~Transport() { MHD_stop_daemon(daemon_); }

void Transport::finish_answers(std::chrono::seconds at_most) const {
  const Clock::time_point end = Clock::now() + at_most;
  while (answers_owed_ > 0 && Clock::now() < end) std::this_thread::sleep_for(std::chrono::milliseconds(10));
}

}  // namespace sfumato::server
