#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "api/types.h"
#include "tune/records.h"

namespace sfumato::api {

/// Where records are kept. Empty if the user has no cache folder.
std::filesystem::path tuning_folder();

/// From every `.jsonl` file there, in the order of their names. Whatever is passed over gets a note.
tune::Records read_tuning_records(const std::string& target, const std::optional<std::string>& device,
                                  const Listener& listener);

/// The listener must outlive `options`.
void follow_records(tune::Records records, const target::Target& target, compiler::Options& options,
                    const Listener& listener);

}  // namespace sfumato::api
