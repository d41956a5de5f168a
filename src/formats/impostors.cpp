#include "formats/impostors.h"

#include <algorithm>
#include <cctype>

#include "base/ascii.h"
#include "base/error.h"

namespace sfumato::formats {
namespace {

using namespace std::string_view_literals;

std::string first_bytes(const ByteSource& file) {
  std::string start(std::min<uint64_t>(file.size(), 256), '\0');
  file.read(0, std::as_writable_bytes(std::span(start)));
  return start;
}

/// In lower case, without a byte order mark or leading space.
std::string as_text(std::string bytes) {
  if (bytes.starts_with("\xEF\xBB\xBF")) bytes.erase(0, 3);
  bytes.erase(0, bytes.find_first_not_of(" \t\r\n"));
  return ascii_lower(bytes);
}

}  // namespace

void refuse_failed_download(const ByteSource& file) {
  if (file.size() == 0) fail(Fault::Input, "{} is empty (0 bytes). Download it again.", file.name());
  const std::string text = as_text(first_bytes(file));
  if (text.starts_with("version https://git-lfs")) {
    fail(Fault::Input,
         "{} is a Git LFS pointer, not the file itself. Run 'git lfs pull' in that repository, or download the file "
         "directly.",
         file.name());
  }
  for (const std::string_view tag : {"<!doctype", "<html", "<head", "<body", "<?xml", "<!--"}) {
    if (!text.starts_with(tag)) continue;
    fail(Fault::Input,
         "{} is an HTML page, saved in place of the file. Download it again from the direct link; the site may want "
         "you to log in first.",
         file.name());
  }
}

void refuse_other_format(const ByteSource& file) {
  const std::string start = first_bytes(file);
  const auto refuse = [&](std::string_view what, std::string_view fix) {
    fail(Fault::Input, "{} is {}. {}", file.name(), what, fix);
  };
  constexpr std::string_view kUseSafetensors = "Use the model's .safetensors version.";

  if (start.size() > 1 && start[0] == '\x80' && start[1] >= 2 && start[1] <= 5) {
    refuse("a Python pickle, but not a whole one from torch.save", kUseSafetensors);
  }
  if (start.starts_with("PK\x03\x04")) refuse("a zip archive", "Unpack it, and give the model that is inside.");
  if (file.name().ends_with(".onnx")) refuse("an ONNX file, which is not supported", kUseSafetensors);
  if (start.starts_with("\x89PNG") || start.starts_with("\xFF\xD8\xFF") || start.find("WEBPVP8") == 8) {
    refuse("a picture, not a model", kGiveModel);
  }
  if (start.size() >= 8 && start.find_first_not_of('\0') == std::string::npos) {
    refuse("blank at the start, as an unfinished download is", "Let the download finish, or download it again.");
  }
  if (std::ranges::none_of(start, [](unsigned char c) { return c < ' ' && std::isspace(c) == 0; })) {
    refuse(file.name().ends_with("model_index.json") ? "one file of a diffusers folder"sv : "a text file, not a model",
           kGiveModel);
  }
}

}  // namespace sfumato::formats
