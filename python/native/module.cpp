// sfumato._native: the library's C++ interface, field for field. All that resembles diffusers is written in Python.
#include <nanobind/nanobind.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <chrono>
#include <filesystem>
#include <sfumato/sfumato.hpp>

namespace sfumato::python {
namespace {

namespace nb = nanobind;
using namespace nb::literals;
using Clock = std::chrono::steady_clock;
using Path = std::filesystem::path;
using Number = std::optional<double>;

/// Taking the GIL from a busy thread means a wait of milliseconds, so Python is not asked as often as the library asks.
constexpr std::chrono::milliseconds kAskingInterval{50};

/// A message may quote a path, which need not be UTF-8.
nb::str lenient(std::string_view text) {
  PyObject* result = PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), "replace");
  if (result == nullptr) throw nb::python_error();
  return nb::steal<nb::str>(result);
}

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    const nb::object raised = nb::module_::import_("sfumato.errors")
                                  .attr("from_library")(static_cast<int>(error.status()), lenient(error.what()));
    PyErr_SetObject(raised.type().ptr(), raised.ptr());
  }
}

/// For a call that has released the GIL. What the listener raises, or a signal's handler, ends the call and comes out.
Callbacks relay_to(nb::handle listener) {
  return {.progress =
              [listener](const Progress& now) {
                const nb::gil_scoped_acquire gil;
                listener.attr("progress")(now.phase, now.fraction, now.step, now.steps, now.image);
              },
          .message =
              [listener](sfumato_message_kind kind, std::string_view text) {
                const nb::gil_scoped_acquire gil;
                listener.attr("message")(kind == SFUMATO_WARNING, lenient(text));
              },
          .preview =
              [listener](const Image& image, int64_t index, int64_t step) {
                const nb::gil_scoped_acquire gil;
                listener.attr("preview")(Image(image), index, step);
              },
          .cancelled =
              [listener, due = Clock::time_point()]() mutable {
                if (Clock::now() < due) return false;
                const nb::gil_scoped_acquire gil;
                if (PyErr_CheckSignals() != 0) throw nb::python_error();
                listener.attr("check_cancelled")();
                due = Clock::now() + kAskingInterval;
                return false;
              }};
}

/// Like `def_rw`, for a text that is a path, and so has the file system's encoding.
template <typename Struct>
void def_path(nb::class_<Struct>& type, const char* name, std::string Struct::* field) {
  type.def_prop_rw(
      name, [field](const Struct& self) { return Path(self.*field); },
      [field](Struct& self, const Path& path) { self.*field = path.native(); });
}

void bind_image(nb::module_& module) {
  nb::class_<Image>(module, "Image")
      .def_static(
          "read", [](const Path& path) { return Image::read(path); }, "path"_a,
          nb::call_guard<nb::gil_scoped_release>())
      .def_static(
          "decode",
          [](const nb::bytes& file, const Path& name) {
            const auto* data = static_cast<const uint8_t*>(file.data());
            const size_t size = file.size();
            const nb::gil_scoped_release released;
            return Image::decode(data, size, name);
          },
          "file"_a, "name"_a)
      .def_prop_ro("width", &Image::width)
      .def_prop_ro("height", &Image::height)
      .def_prop_ro("channels", &Image::channels)
      .def_prop_ro("pixels", [](const Image& self) { return nb::bytes(self.pixels(), self.size()); })
      .def_prop_ro("parameters", [](const Image& self) { return lenient(self.parameters()); })
      .def_prop_ro("colour_profile",
                   [](const Image& self) {
                     const std::vector<uint8_t> profile = self.colour_profile();
                     return nb::bytes(profile.data(), profile.size());
                   })
      .def_prop_ro("seed", &Image::seed)
      .def_prop_ro("flagged", &Image::flagged);
}

void bind_request_parts(nb::module_& module) {
  nb::class_<Lora>(module, "Lora").def(nb::init<Path, Number, Number>(), "path"_a, "scale"_a, "text_scale"_a.none());
  nb::class_<Mask>(module, "Mask")
      .def(nb::init<Image, double, std::optional<int64_t>, bool, bool>(), "image"_a, "blur"_a, "padding"_a.none(),
           "invert"_a, "only_masked"_a);
  nb::class_<Control>(module, "Control")
      .def(nb::init<Path, Image, Number, double, Number, bool>(), "path"_a, "image"_a, "strength"_a.none(), "start"_a,
           "end"_a.none(), "canny"_a);
  nb::class_<Hires>(module, "Hires")
      .def(nb::init<Path, Number, int64_t, int64_t, int64_t, Number>(), "upscaler"_a, "scale"_a.none(), "width"_a,
           "height"_a, "steps"_a, "strength"_a.none());
  nb::class_<Refiner>(module, "Refiner")
      .def(nb::init<Path, Number, Number>(), "path"_a, "switch_at"_a.none(), "strength"_a.none());
}

void bind_request(nb::module_& module) {
  nb::class_<Request> type(module, "Request");
  type.def(nb::init<>())
      .def_rw("prompt", &Request::prompt)
      .def_rw("negative_prompt", &Request::negative_prompt)
      .def_rw("literal_prompt", &Request::literal_prompt)
      .def_rw("seed", &Request::seed)
      .def_rw("width", &Request::width)
      .def_rw("height", &Request::height)
      .def_rw("steps", &Request::steps)
      .def_rw("clip_skip", &Request::clip_skip)
      .def_rw("batch_size", &Request::batch_size)
      .def_rw("cfg_scale", &Request::cfg_scale)
      .def_rw("guidance_rescale", &Request::guidance_rescale)
      .def_rw("eta", &Request::eta)
      .def_rw("sampler", &Request::sampler)
      .def_rw("schedule", &Request::schedule)
      .def_rw("rng", &Request::rng)
      .def_rw("loras", &Request::loras)
      .def_rw("init_image", &Request::init_image)
      .def_rw("strength", &Request::strength)
      .def_rw("mask", &Request::mask)
      .def_rw("controls", &Request::controls)
      .def_rw("hires", &Request::hires)
      .def_rw("refiner", &Request::refiner)
      .def_rw("preview_interval", &Request::preview_interval)
      .def("add_embedding", [](Request& self, const Path& path) { self.embeddings.push_back(path); }, "path"_a);
  def_path(type, "lora_dir", &Request::lora_dir);
  def_path(type, "embeddings_dir", &Request::embeddings_dir);
  def_path(type, "taesd", &Request::taesd);
  def_path(type, "preview_vae", &Request::preview_vae);
}

void bind_model_options(nb::module_& module) {
  nb::class_<ModelOptions> type(module, "ModelOptions");
  type.def(nb::init<>())
      .def_rw("prediction", &ModelOptions::prediction)
      .def_rw("preset", &ModelOptions::preset)
      .def_rw("device", &ModelOptions::device)
      .def_rw("target", &ModelOptions::target)
      .def_rw("precision", &ModelOptions::precision)
      .def_rw("weights", &ModelOptions::weights)
      .def_rw("threads", &ModelOptions::threads)
      .def_rw("max_memory", &ModelOptions::max_memory)
      .def_rw("safety_checker", &ModelOptions::safety_checker)
      .def_rw("zero_terminal_snr", &ModelOptions::zero_terminal_snr)
      .def_rw("tuning", &ModelOptions::tuning)
      .def_rw("self_test", &ModelOptions::self_test);
  def_path(type, "model", &ModelOptions::model);
  def_path(type, "vae", &ModelOptions::vae);
  def_path(type, "unet", &ModelOptions::unet);
  def_path(type, "text_encoder", &ModelOptions::text_encoder);
  def_path(type, "text_encoder_2", &ModelOptions::text_encoder_2);
  def_path(type, "package", &ModelOptions::package);
  def_path(type, "dump", &ModelOptions::dump);
}

void bind_model(nb::module_& module) {
  nb::class_<Model>(module, "Model")
      .def_static(
          "open",
          [](const ModelOptions& options, nb::handle listener) {
            const nb::gil_scoped_release released;
            return Model(options, relay_to(listener));
          },
          "options"_a, "listener"_a)
      .def(
          "generate",
          [](const Model& self, const Request& request, size_t count, nb::handle listener) {
            const nb::gil_scoped_release released;
            return self.generate_many(request, count, relay_to(listener));
          },
          "request"_a, "count"_a, "listener"_a)
      .def_prop_ro("family", [](const Model& self) { return self.info().family; })
      .def_prop_ro("device", [](const Model& self) { return lenient(self.info().device); })
      .def_prop_ro("usual_clip_skip", [](const Model& self) { return self.info().usual_clip_skip; })
      .def_prop_ro("max_clip_skip", [](const Model& self) { return self.info().max_clip_skip; })
      .def_prop_ro("has_safety_checker", [](const Model& self) { return self.info().has_safety_checker != 0; });
}

void bind(nb::module_& module) {
  // A pipeline that is alive when Python exits is no leak.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate);
  module.attr("MAX_COUNT") = static_cast<int>(SFUMATO_MAX_COUNT);
  module.def("version", version);
  module.def("random_seed", random_seed);
  bind_image(module);
  bind_request_parts(module);
  bind_request(module);
  bind_model_options(module);
  bind_model(module);
}

}  // namespace
}  // namespace sfumato::python

NB_MODULE(_native, module) { sfumato::python::bind(module); }
