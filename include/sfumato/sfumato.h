// Sfumato's C interface, for C99 and later. The manual is library.md.
//
// Text      is UTF-8 that ends in a zero byte; any other is refused. A path is whatever bytes the system takes.
// Failure   is a status, with a message from sfumato_last_error(). What a failed call would have made is set to null.
// Structs   start with `struct_size`, which you set to their `sizeof`. In any other field, zero or null asks for the
//           default. Fields are only ever added at the end, so a program keeps working with a later library, and with
//           an earlier one for as long as it leaves the fields that are new at zero.
// Memory    that you pass is not used after the call. What the library makes is freed by the function named after it,
//           which also takes null.
// Threads   may call anything at any time, except to free what another is using. Requests to one model take turns.
//
// A field means what the command line's flag of that name means, and messages name it as that flag.
#ifndef SFUMATO_SFUMATO_H
#define SFUMATO_SFUMATO_H

#include <stddef.h>
#include <stdint.h>

#if defined(__GNUC__)
#define SFUMATO_API __attribute__((visibility("default")))
#else
#define SFUMATO_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

// ---- Status -------------------------------------------------------------------------------------------------------

/// Says who has to act. The values are the command line's exit statuses.
typedef enum sfumato_status {
  SFUMATO_OK = 0,
  SFUMATO_ERROR_ENVIRONMENT = 1,  ///< The device, the disk, the memory or the network.
  SFUMATO_ERROR_INPUT = 2,        ///< An argument, a setting or a file that you gave.
  SFUMATO_ERROR_INTERNAL = 70,    ///< A bug in Sfumato.
  SFUMATO_CANCELLED = 130,
} sfumato_status;

/// The cause and the fix of this thread's latest failure. It is never null, and lasts until this thread's next one.
SFUMATO_API const char* sfumato_last_error(void);

/// Of the library that is running, such as "0.3.0".
SFUMATO_API const char* sfumato_version(void);

/// For a setting that can be zero, though its default is not. `is_set` is needed only to give zero: `{0, 1}`.
typedef struct sfumato_number {
  double value;
  int64_t is_set;
} sfumato_number;

// ---- Images -------------------------------------------------------------------------------------------------------

/// A picture that you gave or that a model drew. It never changes.
typedef struct sfumato_image sfumato_image;

enum {
  /// The safety checker objected to it, so it is black.
  SFUMATO_IMAGE_FLAGGED = 1,
};

typedef struct sfumato_image_info {
  size_t struct_size;
  int64_t width;
  int64_t height;
  /// Bytes to a pixel: 1 for grey, 3 for RGB, 4 for RGBA. A drawn image is RGB, unless a mask kept transparency.
  int64_t channels;
  /// Rows from the top, with no gaps between them.
  const uint8_t* pixels;
  /// The generation text, as AUTOMATIC1111 writes it. Empty if it has none.
  const char* parameters;
  /// The ICC profile, which is the init image's if it was drawn over one. Its size is zero if it has none.
  const uint8_t* colour_profile;
  size_t colour_profile_size;
  /// These two are zero unless it was drawn.
  uint64_t seed;
  uint64_t flags;
} sfumato_image_info;

typedef struct sfumato_bytes {
  const uint8_t* data;
  size_t size;
} sfumato_bytes;

/// Copies pixels laid out as in sfumato_image_info. `name` may be null: it is what the generation text calls it.
SFUMATO_API sfumato_status sfumato_image_create(int64_t width, int64_t height, int64_t channels, const uint8_t* pixels,
                                                size_t size, const char* name, sfumato_image** image);
/// Reads a PNG, JPEG or WebP file, and turns it as its EXIF says.
SFUMATO_API sfumato_status sfumato_image_read(const char* path, sfumato_image** image);
/// The same, from the bytes of such a file.
SFUMATO_API sfumato_status sfumato_image_decode(const uint8_t* data, size_t size, const char* name,
                                                sfumato_image** image);
/// It lasts as long as the image. Null for null.
SFUMATO_API const sfumato_image_info* sfumato_image_describe(const sfumato_image* image);
/// The bytes of a file that holds it, with its generation text. `format` is "png", "jpeg" or "webp", or null for PNG.
/// `quality`, for the last two, is from 1 to 100, or 0 for 95.
SFUMATO_API sfumato_status sfumato_image_encode(const sfumato_image* image, const char* format, int64_t quality,
                                                sfumato_bytes** file);
/// Writes that file, whole or not at all, in the format that `path` ends in.
SFUMATO_API sfumato_status sfumato_image_save(const sfumato_image* image, const char* path, int64_t quality);
SFUMATO_API void sfumato_image_free(sfumato_image* image);
SFUMATO_API void sfumato_bytes_free(sfumato_bytes* bytes);

// ---- Callbacks ----------------------------------------------------------------------------------------------------

typedef struct sfumato_progress {
  size_t struct_size;
  /// "download", "compile", "load", "probe", "text", "encode", "sample", "upscale", "decode" or "check". More may come.
  const char* phase;
  /// From 0 to 1, through the phase, which may come round again.
  double fraction;
  /// Passes of the denoiser that are finished, and all that sampling takes. In a download, bytes.
  int64_t step;
  int64_t steps;
  /// Images finished, and asked for.
  int64_t image;
  int64_t images;
  /// Which sampling of the batch this is, from 0, and how many it takes: hires and the refiner each add one.
  int64_t pass;
  int64_t passes;
} sfumato_progress;

typedef enum sfumato_message_kind {
  SFUMATO_NOTE = 0,     ///< What was chosen for you.
  SFUMATO_WARNING = 1,  ///< What will not be as you asked.
} sfumato_message_kind;

/// Each may be null. They run only on the thread that made the call, and what they are given lasts until they return.
/// They may call anything but sfumato_generate and sfumato_model_free on their own model, and must not throw or jump.
typedef struct sfumato_callbacks {
  size_t struct_size;
  /// Their first argument.
  void* context;
  void (*progress)(void* context, const sfumato_progress* progress);
  void (*message)(void* context, sfumato_message_kind kind, const char* text);
  /// How image number `index` looks after `step` passes of the denoiser. See `preview_interval`.
  void (*preview)(void* context, const sfumato_image* image, int64_t index, int64_t step);
  /// Asked after each of the others, and every few milliseconds. Anything but 0 ends the call with SFUMATO_CANCELLED.
  int (*cancelled)(void* context);
} sfumato_callbacks;

// ---- Devices ------------------------------------------------------------------------------------------------------

typedef struct sfumato_device {
  size_t struct_size;
  /// For `device` in sfumato_model_options.
  const char* name;
  const char* description;
  /// "cpu", "discrete", "integrated" or "software".
  const char* kind;
  /// In bytes.
  uint64_t memory;
  /// Empty if it can be used. Otherwise why not, and only `name` is filled in.
  const char* problem;
} sfumato_device;

/// Those that can be used come first.
typedef struct sfumato_devices {
  const sfumato_device* const* items;
  size_t count;
} sfumato_devices;

SFUMATO_API sfumato_status sfumato_devices_list(sfumato_devices** devices);
SFUMATO_API void sfumato_devices_free(sfumato_devices* devices);

// ---- Models -------------------------------------------------------------------------------------------------------

/// A model on a device. Its first request compiles and loads it, and it stays loaded.
typedef struct sfumato_model sfumato_model;

enum {
  SFUMATO_MODEL_NO_SAFETY_CHECKER = 1,
  SFUMATO_MODEL_ZERO_TERMINAL_SNR = 2,
  SFUMATO_MODEL_NO_TUNING = 4,
  SFUMATO_MODEL_NO_SELF_TEST = 8,
};

typedef struct sfumato_model_options {
  size_t struct_size;
  /// A file, a diffusers folder, a package, a name on the hub, or "demo".
  const char* model;
  /// Parts to use in place of its own.
  const char* vae;
  const char* unet;
  const char* text_encoder;
  const char* text_encoder_2;
  /// "eps" or "v".
  const char* prediction;
  /// "turbo", "lightning", "lcm" or "none".
  const char* preset;
  /// Such as "cpu" or "cuda:1". By default $SFUMATO_DEVICE, or else the best.
  const char* device;
  const char* target;
  /// Such as "f16".
  const char* precision;
  const char* weights;
  /// A package to take the kernels from.
  const char* package;
  /// A folder for the text of each stage of the compiler.
  const char* dump;
  int64_t threads;
  /// In bytes.
  uint64_t max_memory;
  uint64_t flags;
} sfumato_model_options;

typedef struct sfumato_model_info {
  size_t struct_size;
  /// Where it was found.
  const char* path;
  /// Such as "sd1" or "sdxl".
  const char* family;
  /// What it runs on, for people to read.
  const char* device;
  /// What a request that leaves them out gets. A preset's LoRA changes them, and for some SD 2 files, which are told
  /// apart by running them, the size is a guess.
  int64_t width;
  int64_t height;
  int64_t steps;
  double cfg_scale;
  const char* sampler;
  const char* schedule;
  /// The `clip_skip` that it was trained with, and the most that it takes.
  int64_t usual_clip_skip;
  int64_t max_clip_skip;
  /// Pixels along the side of one latent cell.
  int64_t latent_factor;
  /// 1 or 0.
  int64_t has_safety_checker;
} sfumato_model_info;

/// Downloads it if need be, opens the device, and reads the headers of its files. `callbacks` may be null. The model
/// is this process's alone: a child of `fork` opens its own.
SFUMATO_API sfumato_status sfumato_model_open(const sfumato_model_options* options, const sfumato_callbacks* callbacks,
                                              sfumato_model** model);
/// It lasts as long as the model. Null for null.
SFUMATO_API const sfumato_model_info* sfumato_model_describe(const sfumato_model* model);
SFUMATO_API void sfumato_model_free(sfumato_model* model);

// ---- Requests -----------------------------------------------------------------------------------------------------

typedef struct sfumato_lora {
  size_t struct_size;
  /// This and every other network is a path, or a name on the hub.
  const char* path;
  /// By default 1, and the same on the text encoders.
  sfumato_number scale;
  sfumato_number text_scale;
  /// What the prompt calls it, if not by its file's name.
  const char* name;
} sfumato_lora;

enum {
  SFUMATO_MASK_INVERT = 1,
  SFUMATO_MASK_ONLY_MASKED = 2,
};

typedef struct sfumato_mask {
  size_t struct_size;
  /// White is repainted. Colour and transparency are read as they are in a file given to --mask.
  const sfumato_image* image;
  double blur;
  /// Whole pixels round the mask, with SFUMATO_MASK_ONLY_MASKED. By default 32.
  sfumato_number padding;
  uint64_t flags;
} sfumato_mask;

enum {
  /// The ControlNet sees the image's edges.
  SFUMATO_CONTROL_CANNY = 1,
};

typedef struct sfumato_control {
  size_t struct_size;
  const char* path;
  const sfumato_image* image;
  /// By default 1.
  sfumato_number strength;
  /// The share of the steps after which it starts, and after which it ends: by default 0 and 1.
  double start;
  sfumato_number end;
  /// With SFUMATO_CONTROL_CANNY. By default 100 and 200.
  sfumato_number canny_low;
  sfumato_number canny_high;
  uint64_t flags;
} sfumato_control;

/// A second pass, over the picture enlarged.
typedef struct sfumato_hires {
  size_t struct_size;
  /// "latent", which is the default, "lanczos", or an ESRGAN.
  const char* upscaler;
  /// By default 2. It counts only if neither side is given.
  sfumato_number scale;
  int64_t width;
  int64_t height;
  int64_t steps;
  /// By default 0.7.
  sfumato_number strength;
} sfumato_hires;

/// A second model, for the last steps.
typedef struct sfumato_refiner {
  size_t struct_size;
  const char* path;
  /// Where it takes over, by default 0.8; or else the strength at which it draws over the finished picture.
  sfumato_number switch_at;
  sfumato_number strength;
} sfumato_refiner;

enum {
  /// Reads the prompts as plain words, as diffusers does, and not in AUTOMATIC1111's syntax.
  SFUMATO_REQUEST_LITERAL_PROMPT = 1,
};

typedef struct sfumato_request {
  size_t struct_size;
  const char* prompt;
  /// To SDXL, null is not the same as an empty one.
  const char* negative_prompt;
  /// Image i uses seed + i. Zero is a seed like any other: for a random one, call sfumato_random_seed.
  uint64_t seed;
  int64_t width;
  int64_t height;
  int64_t steps;
  int64_t clip_skip;
  int64_t batch_size;
  sfumato_number cfg_scale;
  sfumato_number guidance_rescale;
  sfumato_number eta;
  /// Such as "euler-a", "karras" and "cuda". Other tools' spellings work too.
  const char* sampler;
  const char* schedule;
  const char* rng;

  const sfumato_lora* loras;
  size_t lora_count;
  /// Where the prompt's <lora:name:0.8> are.
  const char* lora_dir;
  /// Textual inversions, which the prompts call by their files' names.
  const char* const* embeddings;
  size_t embedding_count;
  const char* embeddings_dir;

  const sfumato_image* init_image;
  sfumato_number strength;
  const sfumato_mask* mask;
  const sfumato_control* controls;
  size_t control_count;
  const sfumato_hires* hires;
  const sfumato_refiner* refiner;

  /// A tiny autoencoder that decodes in the VAE's place, and one for previews, if not that. With neither, previews are
  /// rough, and have a pixel for each latent cell.
  const char* taesd;
  const char* preview_vae;
  /// Passes of the denoiser from one preview to the next. Zero is for none.
  int64_t preview_interval;
  uint64_t flags;
} sfumato_request;

/// The names that there are, from index 0 on. Null past the last.
SFUMATO_API const char* sfumato_sampler_name(size_t index);
SFUMATO_API const char* sfumato_schedule_name(size_t index);

SFUMATO_API sfumato_status sfumato_random_seed(uint64_t* seed);

/// A larger `count` is refused, and `images` is then not touched.
enum { SFUMATO_MAX_COUNT = 10000 };

/// Draws `count` images into `images`, which has room for that many, and which you then free one by one. If it fails or
/// is cancelled there are none, and the model is ready for another request. `callbacks` may be null.
SFUMATO_API sfumato_status sfumato_generate(sfumato_model* model, const sfumato_request* request,
                                            const sfumato_callbacks* callbacks, sfumato_image** images, size_t count);

#ifdef __cplusplus
}
#endif

#endif
