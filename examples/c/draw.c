// draw MODEL PROMPT OUTPUT
//
//   cc draw.c -o draw $(pkg-config --cflags --libs sfumato)
//   ./draw demo "a happy yellow star" star.png
#include <sfumato/sfumato.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

static volatile sig_atomic_t interrupted = 0;

static void on_interrupt(int number) { interrupted = number; }

static int is_cancelled(void* context) {
  (void)context;
  return interrupted;
}

static void show_progress(void* context, const sfumato_progress* progress) {
  int64_t* shown = context;
  if (strcmp(progress->phase, "sample") != 0 || progress->step == *shown) return;
  *shown = progress->step;
  fprintf(stderr, "step %d of %d\n", (int)progress->step, (int)progress->steps);
}

static void show_message(void* context, sfumato_message_kind kind, const char* text) {
  (void)context;
  fprintf(stderr, "%s%s\n", kind == SFUMATO_WARNING ? "warning: " : "", text);
}

int main(int argc, char** argv) {
  if (argc != 4) {
    fprintf(stderr, "usage: draw MODEL PROMPT OUTPUT\n");
    return 2;
  }
  signal(SIGINT, on_interrupt);

  int64_t shown = 0;
  const sfumato_callbacks callbacks = {.struct_size = sizeof callbacks,
                                       .context = &shown,
                                       .progress = show_progress,
                                       .message = show_message,
                                       .cancelled = is_cancelled};
  const sfumato_model_options options = {.struct_size = sizeof options, .model = argv[1]};
  const sfumato_request request = {.struct_size = sizeof request, .prompt = argv[2], .seed = 1, .steps = 8};

  sfumato_model* model = NULL;
  sfumato_image* image = NULL;
  sfumato_status status = sfumato_model_open(&options, &callbacks, &model);
  if (status == SFUMATO_OK) status = sfumato_generate(model, &request, &callbacks, &image, 1);
  if (status == SFUMATO_OK) status = sfumato_image_save(image, argv[3], 0);
  if (status != SFUMATO_OK) fprintf(stderr, "error: %s\n", sfumato_last_error());
  sfumato_image_free(image);
  sfumato_model_free(model);
  return (int)status;
}
