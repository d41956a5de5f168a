#pragma once

#include <cstddef>
#include <cstdint>

// What the page's worker gives the module. web/worker/core.ts is the other side.

#ifdef __wasm__
#define SFUMATO_IMPORT(name) __attribute__((import_module("sfumato"), import_name(#name))) sfumato_host_##name
#else
#define SFUMATO_IMPORT(name) sfumato_host_##name
#endif

extern "C" {

/// An event as JSON, with the pixels of a picture if it is one.
void SFUMATO_IMPORT(report)(const char* json, size_t length, const uint8_t* pixels, size_t bytes);

/// In seconds, from any moment.
double SFUMATO_IMPORT(now)();

/// Sizes and offsets are doubles, which hold them exactly. This gives -1 if there is no such file, and -2 for a folder.
double SFUMATO_IMPORT(file_size)(const char* path, size_t length);
void SFUMATO_IMPORT(read_file)(const char* path, size_t length, double offset, std::byte* to, size_t bytes);

/// These two return the length of the whole result, and write it only if there is room.
size_t SFUMATO_IMPORT(normalize)(const char* text, size_t length, char32_t* to, size_t room);
size_t SFUMATO_IMPORT(to_utf8)(const char32_t* text, size_t length, char* to, size_t room);
/// A `text::Unicode::Kind`.
int SFUMATO_IMPORT(character_kind)(char32_t character);

/// Buffers and pipelines go by number.
uint32_t SFUMATO_IMPORT(create_buffer)(size_t bytes);
void SFUMATO_IMPORT(destroy_buffer)(uint32_t buffer);
/// Begins to compile it, unless that has been done. It is ready by the next advance in a phase that launches.
uint32_t SFUMATO_IMPORT(create_pipeline)(const std::byte* wgsl, size_t length, uint32_t buffers, uint32_t arguments);
/// Whole words only.
void SFUMATO_IMPORT(write_buffer)(uint32_t buffer, size_t offset, const std::byte* from, size_t bytes);
void SFUMATO_IMPORT(read_buffer)(uint32_t buffer, size_t offset, std::byte* to, size_t bytes);
/// Each range is three words: a buffer, an offset and a size.
void SFUMATO_IMPORT(dispatch)(uint32_t pipeline, const void* ranges, const int32_t* arguments, uint32_t width,
                              uint32_t height);
void SFUMATO_IMPORT(submit)();
/// Whether at most so many batches are unfinished. If not, the worker waits for one before it advances again.
bool SFUMATO_IMPORT(is_within)(uint32_t batches);
/// Shows `latent` times one weight plus `prediction` times the other, through a `Palette`.
void SFUMATO_IMPORT(preview)(uint32_t latent, uint32_t prediction, float latent_weight, float prediction_weight,
                             uint32_t width, uint32_t height, uint32_t channels, const void* palette);
}

#undef SFUMATO_IMPORT
