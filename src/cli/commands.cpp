#include "cli/commands.h"

#include <utility>
#include <variant>

#include "base/error.h"
#include "cli/extra_command.h"
#include "cli/reports.h"

namespace sfumato::cli {
namespace {

class Commands {
 public:
  Commands(const Arguments& arguments, Console& console, const api::Facilities& facilities)
      : arguments_(arguments), console_(console), facilities_(facilities) {}

  void run() {
    for (const api::Message& message : arguments_.messages) listener().message(message);
    switch (arguments_.command) {
      case Command::Help: return print(arguments_.help);
      case Command::Generate: return generate();
      case Command::Inspect: return inspect();
      case Command::Devices: return report(api::list_devices(facilities_));
      case Command::Bench: return bench();
      case Command::Verify: return verify();
      case Command::Build: return build();
      case Command::Tune: return tune();
      case Command::Extra: return arguments_.extra->run(arguments_, outlet_, facilities_);
    }
  }

 private:
  void generate() {
    api::Options options = arguments_.options;
    options.serves_once = true;
    api::Request request = arguments_.request;
    api::Filing filing = arguments_.filing;
    const std::optional<api::Original>& original = arguments_.original;
    std::vector<std::string> unhonoured;
    if (original)
      unhonoured = api::adopt_files(*original, arguments_.search, options, request, filing.pictures, listener());

    api::Listener announcing = listener();
    // The seed is told once the request is known to be sound, and in time to be of use if it is interrupted.
    announcing.progress = [this, untold = arguments_.picked_seed](const api::Progress& progress) mutable {
      if (progress.phase == api::Phase::Text && std::exchange(untold, false)) {
        console_.say(fmt::format("Seed: {}", arguments_.request.seed));
      }
      console_.show(progress);
    };
    api::Generated generated = api::generate_files(
        options, request, arguments_.output, announcing,
        [&](const api::SavedImage& image) { console_.say("Saved " + image.path.string()); }, facilities_, filing);
    generated.unhonoured = std::move(unhonoured);
    if (original) api::check_same_model(*original, generated.model_hash, listener());
    if (arguments_.json) return print(as_json(generated, outlet_.warnings()));
    console_.say(summary_of(generated));
  }

  void inspect() {
    if (const auto package = api::inspect_package(arguments_.options.model)) return report(*package);
    std::visit([&](const auto& found) { report(found); },
               api::inspect(arguments_.options.model, listener(), facilities_));
  }

  void build() {
    const api::Built built =
        api::build_package(arguments_.options, arguments_.output, listener(), facilities_, arguments_.more_models);
    if (arguments_.json) return print(as_json(built));
    console_.say(summary_of(built));
    if (!built.is_site) return;
    console_.say(
        fmt::format("It is also a web site, for any file host. To try it: python3 -m http.server -b 127.0.0.1 -d {}",
                    built.folder.string()));
  }

  void tune() {
    const api::Tuned tuned = api::tune_model(
        arguments_.options, arguments_.request, arguments_.budget_seconds, listener(),
        [this](const api::Tuned& so_far) { console_.show(so_far); }, facilities_);
    report(tuned);
    if (tuned.was_interrupted) fail(Fault::Interrupted, "Interrupted. Run it again to go on from here.");
  }

  void bench() {
    const api::Request request = prepared_request();
    api::Options options = arguments_.options;
    // Timing a change of LoRA takes a second request.
    options.serves_once = request.loras.empty() && request.lora_folder.empty();
    api::Session session(options, listener(), facilities_);
    report(api::bench(session, request, arguments_.profile));
  }

  void verify() {
    const api::Request request = prepared_request();
    api::Session session(arguments_.options, listener(), facilities_);
    const api::Verification verification = api::verify(session, request);
    report(verification);
    if (verification.passed()) return;
    const auto& mismatch = *verification.graphs.back().mismatch;
    fail(Fault::Environment,
         "{} is the first operation that differs from the reference: {} gave {:.7g} where {:.7g} was expected. Try "
         "another --target or --precision, and please report this with the output of `sfumato devices`.",
         mismatch.operation, mismatch.kernels, mismatch.actual, mismatch.expected);
  }

  api::Request prepared_request() {
    return api::prepare(arguments_.request, arguments_.filing.pictures, listener(), facilities_);
  }

  api::Listener listener() { return outlet_.listener(); }

  template <typename Result>
  void report(const Result& result) {
    print(arguments_.json ? as_json(result) : printable(as_text(result)));
  }

  void print(std::string_view text) { outlet_.print(text); }

  const Arguments& arguments_;
  Console& console_;
  const api::Facilities& facilities_;
  Outlet outlet_{console_};
};

}  // namespace

void run(const Arguments& arguments, Console& console, const api::Facilities& facilities) {
  Commands(arguments, console, facilities).run();
}

}  // namespace sfumato::cli
